## A walk of the tree of boxes that kernels_cl/meanshift/summarise.cl makes. For a pack of seeds p, over the points x
## within reach, it finds, by `job`:
##   flat:      the sums of w and of w x
##   gaussian:  the sums of w g and of w g (x - p), where g = exp(falloff |x - p|^2)
##   top:       the greatest w
##   nearest:   the w of the nearest point, or the greatest of several; reach2 is then a pack, which shrinks
## A box out of reach is passed over, and one wholly in reach gives its stored sums. Each level has sums of its
## own, so the flat result depends only on which points are in reach, to the bit: seeds with the same neighbours
## become identical.
## Few seeds cannot fill a GPU, so a team of work-items may share each: in the lowest `split` levels, member `part`
## takes one child of every node.
<%namespace file="/kernels_cl/meanshift/leaf.mako" import="at, by_lane, pull"/>
<%! SUMS = ("flat", "gaussian") %>

<%def name="prelude()">\
#define FAN ${fan}

// q + d^2. Rounding is monotonic, so bounds that are summed in the same way are exact.
static inline pack add_square(pack q, pack d) {
% if real == "double":
    #pragma OPENCL FP_CONTRACT OFF  // a point at the very edge of reach falls as it does in scikit-learn
% endif
    return q + d * d;
}
</%def>

## Declares this work-item's place k in the list, its seeds' rows i0, i1, ... and their columns p0, p1, ...
<%def name="take_seeds()">\
    uint split = 0, team = 1;
% if gpu:
    for (; split < most_split && team * FAN <= GROUP; split++) team *= FAN;
% endif
    const uint seats = GROUP / team, seat = get_local_id(0) % seats, part = get_local_id(0) / seats;
    const uint k = (get_group_id(0) * seats + seat) * PACK_WIDTH;
% for l in range(lanes):
    const uint i${l} = list[first + min(k + ${l}, n - 1)];
% endfor
% for f in range(n_features):
    pack p${f} = 0;
    if (k < n) p${f} = ${by_lane(f"seeds[row_start(i{{l}}, {n_features}) + {f} * TILE]")};
% endfor
    const uint first0 = 0;
% for level in range(1, levels):
    const uint first${level} = first${level - 1} + n${level - 1}, n${level} = (n${level - 1} + FAN - 1) / FAN;
% endfor
</%def>

## Gives every member of a team the sum, or the greatest, of each of `names`. Every work-item must call it.
<%def name="share(scratch, names)">\
% if gpu:
if (split) {
    local real *own = ${scratch} + get_local_id(0);
% for name in names:
    own[${loop.index} * GROUP] = ${name};
% endfor
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint stride = GROUP / 2; stride >= seats; stride /= 2) {
        for (uint i = 0; get_local_id(0) < stride && i < ${len(names)} * GROUP; i += GROUP)
            own[i] = ${"own[i] + own[i + stride]" if job in SUMS else "greater(own[i], own[i + stride])"};
        barrier(CLK_LOCAL_MEM_FENCE);
    }
% for name in names:
    ${name} = ${scratch}[${loop.index} * GROUP + seat];
% endfor
    barrier(CLK_LOCAL_MEM_FENCE);
}
% endif
</%def>

<%def name="begin_sums(level)">\
% if job in SUMS:
pack w${level} = 0${"".join(f", s{level}_{f} = 0" for f in range(n_features))};
% endif
</%def>

<%def name="visit_points()">\
global const real *x = points + (ulong)node0 * ${n_features * leaf}, *weight = weights + (ulong)node0 * ${leaf};
#pragma unroll ${leaf // 4 if gpu and n_features <= 4 else 1}
for (uint m = 0; m < ${leaf}; m += ${4 if gpu else 1}) {
% for m in range(4 if gpu else 1):
    {
        pack q = 0;
% for f in range(n_features):
        const real x${f} = ${at(f"x + {f * leaf} + m", m)};
        q = add_square(q, x${f} - p${f});
% endfor
        const pack share = ${pull("q", capture(at, "weight + m", m))};
% if job == "nearest":
        w = q < reach2 ? share : greater(w, share);
        reach2 = lesser(q, reach2);
% elif job == "top":
        w = greater(w, share);
% else:
        w0 += share;
% endif
% for f in range(n_features if job in SUMS else 0):
        s0_${f} += share * ${f"x{f}" if job == "flat" else f"(x{f} - p{f})"};
% endfor
    }
% endfor
}
</%def>

## Adds the nodes of `level` (0 for leaves) below the present one to the sums of level + 1.
<%def name="visit(level)">\
<% node, up = f"node{level}", level + 1 %>\
% if up == levels:
for (uint ${node} = 0; ${node} < n${level}; ${node}++) {
% else:
const uint begin${level} = node${up} * FAN + (split > ${level} ? part / ${fan**level} % FAN : 0);
const uint end${level} = min(begin${level} + (split > ${level} ? 1 : FAN), n${level});
for (uint ${node} = begin${level}; ${node} < end${level}; ${node}++) {
% endif
    global const real4 *box = nodes + (ulong)(first${level} + ${node}) * ${n_features};
    pack near = 0, far = 0;
% for f in range(n_features):
    const real4 side${f} = box[${f}];
    near = add_square(near, greater(greater(side${f}.x - p${f}, p${f} - side${f}.y), 0));
    far = add_square(far, lesser(side${f}.x - p${f}, p${f} - side${f}.y));
% endfor
    const mask touched = (near <= reach2)${" & (w < side0.w)" if job == "top" else ""};
    if (any_lane(touched)) {
% if job in ("flat", "top"):
        if (${"(split == 0) & " if level and job == "flat" else ""}!any_lane(touched & (far > reach2))) {
            ${"w = touched ? (pack)side0.w : w" if job == "top" else f"w{up} += touched ? (pack)side0.w : (pack)0"};
% for f in range(n_features if job in SUMS else 0):
            s${up}_${f} += touched ? (pack)side${f}.z : (pack)0;
% endfor
        } else
% endif
        {
${begin_sums(level)}\
${visit(level - 1) if level else visit_points()}\
% if job in SUMS:
            w${up} += w${level};
% endif
% for f in range(n_features if job in SUMS else 0):
            s${up}_${f} += s${level}_${f};
% endfor
        }
    }
}
</%def>

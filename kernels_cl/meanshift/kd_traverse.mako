## Traverses the k-d tree of kd_boxes.cl. For a pack of seeds p, over the points x of weight w within the cutoff,
## `query` is:
##   flat:      the sums of w and of w x
##   gaussian:  the sums of w g and of w g (x - p), where g = exp(falloff |x - p|^2)
##   max:       the greatest w
##   nearest:   the w of the nearest point, or the greatest of several; cutoff2 is then a pack, which shrinks
## A box beyond the cutoff is pruned, and one wholly within it gives its stored sums. Each level adds up separately, so
## seeds with the same neighbours get the same flat mean, to the bit.
## Few seeds cannot fill a GPU, so a team of work-items may share one: in the lowest `split` levels, each member takes
## one child of every node.
<%namespace file="/kernels_cl/meanshift/leaf.mako" import="at, by_lane, kernel_weight"/>
<%! SUMS = ("flat", "gaussian") %>

<%def name="prelude()">\
#define FAN ${fan}

// q + d^2. Rounding is monotonic, so bounds that are summed in the same way are exact.
static inline pack add_square(pack q, pack d) {
% if real == "double":
    #pragma OPENCL FP_CONTRACT OFF  // a point exactly at the cutoff must count as it does in scikit-learn
% endif
    return q + d * d;
}
</%def>

## Declares this work-item's index k in the list, its seeds' rows i0, i1, ... and their features p0, p1, ...
<%def name="load_seeds()">\
    uint split = 0, team_size = 1;
% if gpu:
    for (; split < max_split && team_size * FAN <= GROUP; split++) team_size *= FAN;
% endif
    const uint n_teams = GROUP / team_size, team_id = get_local_id(0) % n_teams, member = get_local_id(0) / n_teams;
    const uint k = (get_group_id(0) * n_teams + team_id) * PACK_WIDTH;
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
<%def name="team_reduce(scratch, names)">\
% if gpu:
if (split) {
    local real *own = ${scratch} + get_local_id(0);
% for name in names:
    own[${loop.index} * GROUP] = ${name};
% endfor
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint stride = GROUP / 2; stride >= n_teams; stride /= 2) {
        for (uint i = 0; get_local_id(0) < stride && i < ${len(names)} * GROUP; i += GROUP)
            own[i] = ${"own[i] + own[i + stride]" if query in SUMS else "pack_max(own[i], own[i + stride])"};
        barrier(CLK_LOCAL_MEM_FENCE);
    }
% for name in names:
    ${name} = ${scratch}[${loop.index} * GROUP + team_id];
% endfor
    barrier(CLK_LOCAL_MEM_FENCE);
}
% endif
</%def>

<%def name="begin_sums(level)">\
% if query in SUMS:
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
        const pack term = ${kernel_weight("q", capture(at, "weight + m", m))};
% if query == "nearest":
        w = q < cutoff2 ? term : pack_max(w, term);
        cutoff2 = pack_min(q, cutoff2);
% elif query == "max":
        w = pack_max(w, term);
% else:
        w0 += term;
% endif
% for f in range(n_features if query in SUMS else 0):
        s0_${f} += term * ${f"x{f}" if query == "flat" else f"(x{f} - p{f})"};
% endfor
    }
% endfor
}
</%def>

## Adds the current node's children, which are of `level` (0 for leaves), to the sums of level + 1.
<%def name="visit(level)">\
<%
    node, up = f"node{level}", level + 1
    # Here a pruned node's loop over its children is empty, and no `if` surrounds it. With both at every level, NVIDIA's
    # Vulkan driver (under Mesa's Zink) gives a team stale sums once the other team of its warp has stopped.
    childless = gpu and query == "gaussian"
%>\
% if up == levels:
for (uint ${node} = 0; ${node} < n${level}; ${node}++) {
% else:
const uint begin${level} = node${up} * FAN + (split > ${level} ? member / ${fan**level} % FAN : 0);
const uint end${level} = ${f"!opened{up} ? 0 : " if childless else ""}min(begin${level} + (split > ${level} ? 1 : FAN), n${level});
for (uint ${node} = begin${level}; ${node} < end${level}; ${node}++) {
% endif
    global const real4 *box = nodes + (ulong)(first${level} + ${node}) * ${n_features};
    pack near = 0, far = 0;
% for f in range(n_features):
    const real4 side${f} = box[${f}];
    near = add_square(near, pack_max(pack_max(side${f}.x - p${f}, p${f} - side${f}.y), 0));
    far = add_square(far, pack_min(side${f}.x - p${f}, p${f} - side${f}.y));
% endfor
    const mask overlaps = (near <= cutoff2)${" & (w < side0.w)" if query == "max" else ""};
    const bool opened${level} = any_lane(overlaps);
    ${"" if childless and level else f"if (opened{level}) "}{
% if query in ("flat", "max"):
        if (${"(split == 0) & " if level and query == "flat" else ""}!any_lane(overlaps & (far > cutoff2))) {
            ${"w = overlaps ? (pack)side0.w : w" if query == "max" else f"w{up} += overlaps ? (pack)side0.w : (pack)0"};
% for f in range(n_features if query in SUMS else 0):
            s${up}_${f} += overlaps ? (pack)side${f}.z : (pack)0;
% endfor
        } else
% endif
        {
${begin_sums(level)}\
${visit(level - 1) if level else visit_points()}\
% if query in SUMS:
            w${up} += w${level};
% endif
% for f in range(n_features if query in SUMS else 0):
            s${up}_${f} += s${level}_${f};
% endfor
        }
    }
}
</%def>

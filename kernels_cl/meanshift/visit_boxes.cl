<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
<%include file="/templates/pack.mako"/>
% if job == "gaussian":
<%include file="/templates/exp.mako"/>
% endif
<%namespace file="/templates/leaf.mako" import="at, by_lane, pull"/>
// For each seed p, over the points x within reach, by job:
//   flat:      the sums of w and of w x
//   gaussian:  the sums of w g and of w g (x - p), where g = exp(falloff |x - p|^2)
//   top:       the greatest w
// It walks the tree of boxes that summarise made. A box out of reach is passed over, and one wholly in reach gives
// its stored sums. Each level has sums of its own, so the flat result depends only on which points are in reach,
// to the bit: seeds with the same neighbours become identical.
// Few seeds cannot fill a device, so the lowest `split` levels may be shared out: part number get_group_id(1)
// takes one child of each of their parents, and writes row part * pitch + k of `sums`.
<%
    features = range(n_features)
    columns = [] if job == "top" else features
    def total(level):
        return "w" if job == "top" else f"w{level}"
%>\
#define FAN ${fan}

// q + d^2. Rounding is monotonic, so bounds that are summed in the same way are exact.
static inline pack add_square(pack q, pack d) {
% if real == "double":
    #pragma OPENCL FP_CONTRACT OFF  // a point at the very edge of reach falls as it does in scikit-learn
% endif
    return q + d * d;
}

<%def name="begin_sums(level)">\
% if job != "top":
pack w${level} = 0${"".join(f", s{level}_{f} = 0" for f in columns)};
% endif
</%def>

<%def name="visit_points()">\
global const real *x = points + (ulong)node0 * ${n_features * leaf}, *weight = weights + (ulong)node0 * ${leaf};
#pragma unroll ${leaf // 4 if gpu and n_features <= 4 else 1}
for (uint m = 0; m < ${leaf}; m += ${4 if gpu else 1}) {
% for m in range(4 if gpu else 1):
    {
        pack q = 0;
% for f in features:
        const real x${f} = ${at(f"x + {f * leaf} + m", m)};
        q = add_square(q, x${f} - p${f});
% endfor
        const pack share = ${pull("q", capture(at, "weight + m", m))};
% if job == "top":
        w = greater(w, share);
% else:
        w0 += share;
% endif
% for f in columns:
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
% for f in features:
    const real4 side${f} = box[${f}];
    near = add_square(near, greater(greater(side${f}.x - p${f}, p${f} - side${f}.y), 0));
    far = add_square(far, lesser(side${f}.x - p${f}, p${f} - side${f}.y));
% endfor
    const mask touched = (near <= reach2)${" & (w < side0.w)" if job == "top" else ""};
    if (any_lane(touched)) {
% if job != "gaussian":
        if (${"(split == 0) & " if level and job == "flat" else ""}!any_lane(touched & (far > reach2))) {
            ${total(up)} ${"= touched ? (pack)side0.w : w" if job == "top" else "+= touched ? (pack)side0.w : (pack)0"};
% for f in columns:
            s${up}_${f} += touched ? (pack)side${f}.z : (pack)0;
% endfor
        } else
% endif
        {
${begin_sums(level)}\
${visit(level - 1) if level else visit_points()}\
% if job != "top":
            w${up} += w${level};
% endif
% for f in columns:
            s${up}_${f} += s${level}_${f};
% endfor
        }
    }
}
</%def>

KERNEL void visit_boxes(global const real *restrict seeds, global const real *restrict moving,
                        global const uint *restrict list, uint first, uint n, global const real *restrict points,
                        global const real *restrict weights, global const real4 *restrict nodes, uint n0, uint split,
                        real reach2, real falloff, uint pitch, global real *restrict sums) {
    const uint k = get_global_id(0) * LANES, part = get_group_id(1);
    if (k >= n) return;
% for l in range(lanes):
    const uint i${l} = list[first + min(k + ${l}, n - 1)];
    global const real *seed${l} = seeds + row_start(i${l}, ${n_features});
% endfor
% for f in features:
    const pack p${f} = ${by_lane(f"seed{{l}}[{f} * TILE]")};
% endfor
    const uint first0 = 0;
% for level in range(1, levels):
    const uint first${level} = first${level - 1} + n${level - 1}, n${level} = (n${level - 1} + FAN - 1) / FAN;
% endfor
    ${"pack w = 0;" if job == "top" else begin_sums(levels)}
    if (any_lane(${by_lane("moving[i{l}]")} > 0)) {
${visit(levels - 1)}\
    }
    global real *result = sums + row_start((ulong)part * pitch + k, ${1 + len(columns)});
    *(global pack *)result = ${total(levels)};
% for f in columns:
    *(global pack *)(result + ${f + 1} * TILE) = s${levels}_${f};
% endfor
}

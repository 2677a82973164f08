<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
<%include file="/kernels_cl/meanshift/pack.mako"/>
% if job == "gaussian":
<%include file="/templates/exp.mako"/>
% endif
<%namespace file="/kernels_cl/meanshift/leaf.mako" import="by_lane"/>
<%namespace file="/kernels_cl/meanshift/boxes.mako" import="prelude, take_seeds, begin_sums, visit, share"/>
<% w, sums = f"w{levels}", [f"s{levels}_{f}" for f in range(n_features)] %>\
${prelude()}
// Takes the listed seeds, which are all moving, from `step` up to `end_step`. Each step is what visit_balls and
// move do together, but here a seed stays in registers.
KERNEL void climb_boxes(global real *restrict seeds, global const uint *restrict list, uint first, uint n,
                        global const real *restrict points, global const real *restrict weights,
                        global const real4 *restrict nodes, uint n0, uint most_split, real reach2, real falloff,
                        real reach, real tol, uint step, uint end_step, uint last_step,
                        global real *restrict moving, global real *restrict strengths, global uint *n_iter) {
% if gpu:
    local real partial[${1 + n_features} * GROUP];
% endif
${take_seeds()}\
    mask going = (pack)(k < n) > 0;
    pack strength = 0;  // stays as it is if rounding has left a seed without neighbours
    if (step && k < n) strength = ${by_lane("strengths[i{l}]")};
    uint latest = 0;
    for (; step < end_step; step++) {
${begin_sums(levels)}\
        if (any_lane(going)) {
            latest = step;
${visit(levels - 1)}\
        }
${share("partial", [w, *sums])}\
        going &= ${w} > 0;
        strength = going ? ${w} : strength;
        pack moved = 0;  // only rounding can carry a mean out of reach
% for f, sum in enumerate(sums):
        const pack mean${f} = ${f"p{f} + " if job == "gaussian" else ""}${sum} / ${w}, gap${f} = mean${f} - p${f};
        const mask taken${f} = going & (gap${f} <= reach) & (gap${f} >= -reach);
        p${f} = taken${f} ? mean${f} : p${f};
        moved = taken${f} ? moved + gap${f} * gap${f} : moved;
% endfor
        going &= sqrt(moved) > (step < last_step ? tol : INFINITY);
    }
    barrier(CLK_GLOBAL_MEM_FENCE);  // the whole team has read the seed
    if (part || k >= n) return;
% for l in range(lanes):
<% lane = f".s{l:x}" if lanes > 1 else "" %>\
    if (k + ${l} < n) {
% for f in range(n_features):
        seeds[row_start(i${l}, ${n_features}) + ${f} * TILE] = p${f}${lane};
% endfor
        strengths[i${l}] = strength${lane};
        moving[i${l}] = going${lane} != 0;
    }
% endfor
    atomic_max(n_iter, latest);
}

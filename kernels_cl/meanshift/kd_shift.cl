<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
<%include file="/kernels_cl/meanshift/pack.mako"/>
% if query == "gaussian":
<%include file="/templates/exp.mako"/>
% endif
<%namespace file="/kernels_cl/meanshift/leaf.mako" import="by_lane"/>
<%namespace file="/kernels_cl/meanshift/kd_traverse.mako" import="prelude, load_seeds, begin_sums, visit, team_reduce"/>
<% w, sums = f"w{levels}", [f"s{levels}_{f}" for f in range(n_features)] %>\
${prelude()}
// Mean shift steps from `step` up to `end_step` for the listed seeds, which stay in registers: p = the weighted mean of
// the points within the cutoff. A seed stops once it moves by at most `tol`.
KERNEL void kd_shift(global real *restrict seeds, global const uint *restrict list, uint first, uint n,
                     global const real *restrict points, global const real *restrict weights,
                     global const real4 *restrict nodes, uint n0, uint max_split, real cutoff2, real falloff,
                     real cutoff, real tol, uint step, uint end_step, uint last_step, global real *restrict moving,
                     global real *restrict intensities, global uint *n_iter) {
% if gpu:
    local real partial[${1 + n_features} * GROUP];
% endif
${load_seeds()}\
    mask running = (pack)(k < n) > 0;
    pack intensity = 0;  // stays as it is if rounding has left a seed without neighbours
    if (step && k < n) intensity = ${by_lane("intensities[i{l}]")};
    uint latest = step;
    for (; step < end_step; step++) {
${begin_sums(levels)}\
        if (any_lane(running)) {
            latest = step;
${visit(levels - 1)}\
        }
${team_reduce("partial", [w, *sums])}\
        running &= ${w} > 0;
        intensity = running ? ${w} : intensity;
        pack moved = 0;  // only rounding can put a mean beyond the cutoff
% for f, sum in enumerate(sums):
        const pack mean${f} = ${f"p{f} + " if query == "gaussian" else ""}${sum} / ${w}, gap${f} = mean${f} - p${f};
        const mask accepted${f} = running & (gap${f} <= cutoff) & (gap${f} >= -cutoff);
        p${f} = accepted${f} ? mean${f} : p${f};
        moved = accepted${f} ? moved + gap${f} * gap${f} : moved;
% endfor
        running &= sqrt(moved) > (step < last_step ? tol : INFINITY);
    }
    barrier(CLK_GLOBAL_MEM_FENCE);  // the whole team has read the seed
    if (member || k >= n) return;
% for l in range(lanes):
<% lane = f".s{l:x}" if lanes > 1 else "" %>\
    if (k + ${l} < n) {
% for f in range(n_features):
        seeds[row_start(i${l}, ${n_features}) + ${f} * TILE] = p${f}${lane};
% endfor
        intensities[i${l}] = intensity${lane};
        moving[i${l}] = running${lane} != 0;
    }
% endfor
    atomic_max(n_iter, latest);
}

<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
<%include file="/kernels_cl/meanshift/pack.mako"/>
<%namespace file="/kernels_cl/meanshift/kd_traverse.mako" import="prelude, load_seeds, visit, team_reduce"/>
${prelude()}
// found[first + k] = the result of the query "max" or "nearest" for seed list[first + k]. Only "max" has teams.
KERNEL void kd_query(global const real *restrict seeds, global const uint *restrict list, uint first, uint n,
                     global const real *restrict points, global const real *restrict weights,
                     global const real4 *restrict nodes, uint n0, uint max_split, real max_cutoff2,
                     global real *restrict found) {
% if gpu:
    local real partial[GROUP];
% endif
${load_seeds()}\
    pack w = 0, cutoff2 = max_cutoff2;
    if (k < n) {
${visit(levels - 1)}\
    }
${team_reduce("partial", ["w"])}\
    if (k < n && member == 0) *(global pack *)(found + first + k) = w;
}

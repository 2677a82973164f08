<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
<%include file="/kernels_cl/meanshift/pack.mako"/>
<%namespace file="/kernels_cl/meanshift/boxes.mako" import="prelude, take_seeds, visit, share"/>
${prelude()}
// found[first + k] = the weight that the job "top" or "nearest" picks for seed list[first + k]. The second has no teams.
KERNEL void pick_boxes(global const real *restrict seeds, global const uint *restrict list, uint first, uint n,
                      global const real *restrict points, global const real *restrict weights,
                      global const real4 *restrict nodes, uint n0, uint most_split, real limit2,
                      global real *restrict found) {
% if gpu:
    local real partial[GROUP];
% endif
${take_seeds()}\
    pack w = 0, reach2 = limit2;
    if (k < n) {
${visit(levels - 1)}\
    }
${share("partial", ["w"])}\
    if (k < n && part == 0) *(global pack *)(found + first + k) = w;
}

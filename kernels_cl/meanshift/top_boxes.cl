<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
<%include file="/templates/pack.mako"/>
<%namespace file="/templates/leaf.mako" import="by_lane"/>
<%namespace file="/templates/boxes.mako" import="prelude, take_seeds, visit, share"/>
${prelude()}
// found[first + k] = the greatest weight within reach of seed list[first + k], if its `asking` is positive.
KERNEL void top_boxes(global const real *restrict seeds, global const uint *restrict list, uint first, uint n,
                      global const real *restrict points, global const real *restrict weights,
                      global const real4 *restrict nodes, uint n0, uint most_split, real reach2,
                      global const real *restrict asking, global real *restrict found) {
% if gpu:
    local real partial[GROUP];
% endif
${take_seeds()}\
    pack w = 0;
    if (k < n && any_lane(${by_lane("asking[i{l}]")} > 0)) {
${visit(levels - 1)}\
    }
${share("partial", ["w"])}\
    if (k < n && part == 0) *(global pack *)(found + first + k) = w;
}

## Loops over any number of features, for a pack of rows at `own` and a leaf of points. A GPU stages the leaf in local
## memory, so every work-item must run these loops, but only `active` ones compute.
<%namespace file="/kernels_cl/meanshift/leaf.mako" import="at"/>

<%def name="declare_stage(anchored=False)">\
#define LEAF ${leaf}
#define STAGED ${8192 // (leaf * real_bytes)}
% if gpu:
    local real4 stage[STAGED * LEAF / 4];
% if anchored:
    local real staged_anchor[STAGED];
% endif
% endif
</%def>

## Point m's value in the current feature.
<%def name="point(m)">${at("column", m, "local")}</%def>

## Runs the body for each feature f, with `point(m)` and, if there is an `anchor`, its value as `base`.
<%def name="each_feature(points, active, anchor=None, first='0', last='n_features')">\
% if gpu:
for (uint start = ${first}; start < ${last}; start += STAGED) {
    const uint count = min((uint)STAGED, ${last} - start);
    barrier(CLK_LOCAL_MEM_FENCE);
    #pragma unroll 4
    for (uint i = get_local_id(0); i < count * (LEAF / 4); i += GROUP)
        stage[i] = ((global const real4 *)(${points} + start * LEAF))[i];
% if anchor:
    for (uint i = get_local_id(0); i < count; i += GROUP) staged_anchor[i] = ${anchor}[start + i];
% endif
    barrier(CLK_LOCAL_MEM_FENCE);
    const uint end = ${active} ? count : 0;
    #pragma unroll ${real_bytes // 2}  // floats have twice the leaf, and unrolling that further takes a compiler seconds
    for (uint i = 0; i < end; i++) {
        const ulong f = start + i;
        local const real4 *column = stage + i * (LEAF / 4);
% if anchor:
        const real base = staged_anchor[i];
% endif
${caller.body()}\
    }
}
% else:
for (ulong f = ${first}; ${active} && f < ${last}; f++) {
    global const real *column = ${points} + f * LEAF;
% if anchor:
    const real base = ${anchor}[f];
% endif
${caller.body()}\
}
% endif
</%def>

<%def name="own_column()">*(global const pack *)(own + f * TILE)</%def>

## Adds the squared distances to the points to q0, q1, ..., `at_once` of them in a pass.
<%def name="add_distances(points, active)">\
% for first in range(0, leaf, at_once):
<%call expr="each_feature(points, active)">\
        const pack p = ${own_column()};
% for m in range(first, first + at_once):
        const pack d${m} = p - ${point(m)};
        q${m} += d${m} * d${m};
% endfor
</%call>\
% endfor
</%def>

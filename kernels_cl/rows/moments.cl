<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
<%namespace file="/templates/reduce.mako" import="group_sum"/>
// partials[p][0][f] and partials[p][1][f] = the sums of w d and w d^2, with d = x[f] - centre[f], over run p of segments.
// Unless `weighted`, w is 1 for the n_rows rows from the first segment on.
<% names = ["linear", "square", "count"][: 2 + missing] %>\
% if missing:
// Missing values are left out, and partials[p][2][f] = the sum of w over the others.
% endif
KERNEL void moments(global const vec *x, global const vec *weights, uint first_segment, uint n_segments,
                    uint n_rows, uint weighted, uint segments_per_group, global const real *centre, global real *partials) {
    local real sums[GROUP];
    const uint f = get_group_id(0), n_features = get_num_groups(0), p = get_group_id(1);
    const uint first = (first_segment + p * segments_per_group) * SEGMENT_VECTORS;
    const uint last = (first_segment + min((p + 1) * segments_per_group, n_segments)) * SEGMENT_VECTORS;
    vec ${", ".join(f"{name} = 0" for name in names)};
    for (uint v = first + get_local_id(0); v < last; v += GROUP) {
        const ivec is_row = LANES + (int)(v * WIDTH - first_segment * SEGMENT) < (int)n_rows;
        const vec w = weighted ? weights[v] : is_row ? (vec)1 : (vec)0;
        vec d = x[vector_start(v, n_features) + (ulong)f * TILE_VECTORS] - centre[f];
% if missing:
        count += d == d ? w : (vec)0;
        d = d == d ? d : (vec)0;
% endif
        const vec wd = w * d;
        linear += wd;
        square += wd * d;
    }
% for moment, name in enumerate(names):
${group_sum("sums", f"sum_lanes({name})")}
    if (get_local_id(0) == 0) partials[(${len(names)} * (ulong)p + ${moment}) * n_features + f] = sums[0];
% endfor
}

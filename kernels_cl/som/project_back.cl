<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
<%namespace file="/templates/reduce.mako" import="group_sum"/>
// partials[p][f][j] = the sum of (x[f] - mean[f]) scores[j] over run p of segments. After project.cl, that is the
// scatter matrix times the directions. A work-group takes two features.
KERNEL void project_back(global const vec *restrict x, uint first_segment, uint n_segments, uint segments_per_group,
                         uint n_features, global const real *restrict mean, global const vec *restrict scores,
                         global real *restrict partials) {
    local real sums[GROUP];
    const uint p = get_group_id(1), last = min((p + 1) * segments_per_group, n_segments) * SEGMENT_VECTORS;
    const uint f0 = 2 * get_group_id(0), f1 = min(f0 + 1, n_features - 1);
    vec ${", ".join(f"sum{i}{j} = 0" for i in range(2) for j in range(4))};
    for (uint v = p * segments_per_group * SEGMENT_VECTORS + get_local_id(0); v < last; v += GROUP) {
        global const vec *rows = x + vector_start(first_segment * SEGMENT_VECTORS + v, n_features);
% for i in range(2):
        const vec raw${i} = rows[f${i} * TILE_VECTORS] - mean[f${i}], d${i} = raw${i} == raw${i} ? raw${i} : (vec)0;
% for j in range(4):
        sum${i}${j} += d${i} * scores[vector_start(v, 4) + ${j} * TILE_VECTORS];
% endfor
% endfor
    }
    const real own[8] = {${", ".join(f"sum_lanes(sum{i}{j})" for i in range(2) for j in range(4))}};
    for (uint i = 0; i < 4 * (f1 - f0 + 1); i++) {
${group_sum("sums", "own[i]")}
        if (get_local_id(0) == 0) partials[((ulong)p * n_features + f0) * 4 + i] = sums[0];
    }
}

<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
// scores[row][j] = w (x - mean) . directions[j], for four directions; a missing value counts as the mean.
// directions is features x 4.
KERNEL void project(global const vec *restrict x, global const vec *restrict weights, uint first_segment, uint n_features,
                    global const real *restrict mean, global const real *restrict directions, global vec *restrict scores) {
    for (uint v = get_group_id(0) * SEGMENT_VECTORS + get_local_id(0); v < (get_group_id(0) + 1) * SEGMENT_VECTORS; v += GROUP) {
        global const vec *rows = x + vector_start(first_segment * SEGMENT_VECTORS + v, n_features);
        vec z0 = 0, z1 = 0, z2 = 0, z3 = 0;
        #pragma unroll 4
        for (uint f = 0; f < n_features; f++) {
            const vec raw = rows[f * TILE_VECTORS] - mean[f], d = raw == raw ? raw : (vec)0;
% for j in range(4):
            z${j} += d * directions[4 * f + ${j}];
% endfor
        }
% for j in range(4):
        scores[vector_start(v, 4) + ${j} * TILE_VECTORS] = weights[first_segment * SEGMENT_VECTORS + v] * z${j};
% endfor
    }
}

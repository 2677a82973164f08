<%include file="/templates/real.mako"/>
// Centres and scales rows for fp16_prefilter.cl, and rounds them to fp16 A fragments (templates/mma.mako) of 16 rows
// and 16 features. Clamping only shortens distances. norms = norm_scale |row|^2.
// The rows come in tiles of `tile`, and copies of the last pad the output. A work-item takes rows g and g + 8 of 16.
KERNEL void pack_fp16(global const real *restrict rows, uint n, uint n_padded, uint n_features, uint tile,
                      global const real *restrict origin, real scale, float norm_scale, global half *restrict fragments,
                      global float *restrict norms) {
    const uint g = get_global_id(0) % 8, first = get_global_id(0) / 8 * 16, n_blocks = (n_features + 15) / 16;
    if (first >= n_padded) return;
% for r in range(2):
    const uint k${r} = min(first + g + ${8 * r}, n - 1);
    global const real *row${r} = rows + (ulong)(k${r} / tile) * n_features * tile + k${r} % tile;
    float square${r} = 0;
% endfor
    for (uint four = 0; four < 4 * n_blocks; four++) {
% for j in range(4):
        const ulong f${j} = min(4 * four + ${j}, n_features - 1);
% for r in range(2):
        const float x${r}${j} = 4 * four + ${j} < n_features ? clamp((row${r}[f${j} * tile] - origin[f${j}]) * scale, (real)-60000, (real)60000) : 0;
        square${r} += x${r}${j} * x${r}${j};
% endfor
% endfor
        const ulong place = ((ulong)first / 16 * n_blocks + four / 4) * 32 + 4 * g + four % 4;
        vstorea_half8_rte((float8)(x00, x01, x10, x11, x02, x03, x12, x13), place, fragments);
    }
    norms[first + g] = norm_scale * square0;
    norms[first + g + 8] = norm_scale * square1;
}

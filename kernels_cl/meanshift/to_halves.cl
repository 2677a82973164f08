<%include file="/templates/real.mako"/>
// Rows for sift.cl: centred, scaled, and rounded to half precision, as the a of templates/mma.mako for each 16 rows and
// 16 features. Clamping only shortens distances. `squares` gets `share` of each one's squared length.
// The rows come in tiles of `tile`, and copies of the last fill the rest. A work-item takes rows g and g + 8 of 16.
KERNEL void to_halves(global const real *restrict rows, uint n, uint n_padded, uint n_features, uint tile,
                      global const real *restrict origin, real scale, float share, global half *restrict halves,
                      global float *restrict squares) {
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
        vstorea_half8_rte((float8)(x00, x01, x10, x11, x02, x03, x12, x13), place, halves);
    }
    squares[first + g] = share * square0;
    squares[first + g + 8] = share * square1;
}

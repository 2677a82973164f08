// The squared distance from a row of a block to a centre whose features lie together, from a multiple of 16 on.
// Work-items have different centres, so each reads its own in long vectors.
static inline float padded_distance(global const float *row, global const float *centre, uint n_features) {
    float q = 0;
    uint f = 0;
    for (; f + 16 <= n_features; f += 16) {
        float own[16];
        vstore16(*(global const float16 *)(centre + f), 0, own);
        #pragma unroll
        for (uint j = 0; j < 16; j++) {
            const float d = row[(f + j) * TILE] - own[j];
            q += d * d;
        }
    }
    for (; f < n_features; f++) {
        const float d = row[f * TILE] - centre[f];
        q += d * d;
    }
    return q;
}

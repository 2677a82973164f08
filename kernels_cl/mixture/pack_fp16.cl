<%include file="/templates/real.mako"/>
#define D ${layout.n_features}
// Repacks plain packs for e_step_fp16.cl. With x' = (x - origin) / unit, 256 z = V'x' + bias. Work-group k takes
// component k. A panel of eight components holds their constants, their biases for each coordinate, and then for each
// coordinate a B fragment of V, in split fp16, for each block of 16 features that it needs.
KERNEL void pack_fp16(global const float *restrict packs, uint n_packs, global const float2 *restrict scaling,
                      global float *restrict panels) {
    const uint k = get_group_id(0), g = k % 8;
    global const float *pack = packs + (ulong)min(k, n_packs - 1) * ${layout.size};
    global const float *means = pack + 1, *biases = means + D, *factor = biases + D;
    global float *panel = panels + (ulong)(k / 8) * ${size};
    if (get_local_id(0) == 0) panel[g] = k < n_packs ? pack[0] : -REAL_MAX / 2;
    for (uint j = get_local_id(0); j < D; j += GROUP) {
        float bias = biases[j];
        for (uint f = 0; f <= j; f++) bias -= (means[f] - scaling[f].s0) * factor[f * D + j];
        global float *pair = panel + 8 + 16 * j + g / 2 * 4 + g % 2;
        pair[0] = pair[2] = 256 * bias;
    }
    for (uint e = get_local_id(0); e < D * ${-(-layout.n_features // 16) * 16}; e += GROUP) {
        const uint j = e % D, f = e / D, block = j / 16;
        const bool short_block = f / 16 == block && j % 16 < 8;
        if (f / 16 > block) continue;
        // A short block has only its first eight features, and their high parts twice.
        const uint source = short_block ? f & ~8u : f, place = f % 16 / 8 * 2 + f % 2;
        const float term = source <= j ? 256 * factor[source * D + j] * scaling[source].s1 : 0;
        const float high = as_float((as_uint(term) + 0x1000u) & 0xffffe000u);
        const uint fragment_index = 8 * block * (block + 1) + j % 16 * (block + 1) + f / 16;
        global half *fragment = (global half *)(panel + 8 + 16 * D + 128 * fragment_index + 16 * g + f % 8 / 2 * 4);
        vstore_half(high, place, fragment);
        vstore_half(source == f ? term - high : 0, 4 + place, fragment);
    }
}

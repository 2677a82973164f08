<%include file="/templates/real.mako"/>
#define D ${layout.n_features}
// The terms of e_step_fp16.cl, from plain packs. With x' = (x - origin) / unit, 256 z = V'x' + bias. Work-group k takes
// component k. Eight components have their constants, their biases for each coordinate, and then for each coordinate a
// fragment of V for each block of 16 features that it needs: high and low halves, as that kernel multiplies them.
KERNEL void pack_fp16(global const float *restrict packs, uint n_packs, global const float2 *restrict frame,
                  global float *restrict eights) {
    const uint k = get_group_id(0), g = k % 8;
    global const float *pack = packs + (ulong)min(k, n_packs - 1) * ${layout.size};
    global const float *means = pack + 1, *biases = means + D, *factor = biases + D;
    global float *eight = eights + (ulong)(k / 8) * ${size};
    if (get_local_id(0) == 0) eight[g] = k < n_packs ? pack[0] : -REAL_MAX / 2;
    for (uint j = get_local_id(0); j < D; j += GROUP) {
        float bias = biases[j];
        for (uint f = 0; f <= j; f++) bias -= (means[f] - frame[f].s0) * factor[f * D + j];
        global float *pair = eight + 8 + 16 * j + g / 2 * 4 + g % 2;
        pair[0] = pair[2] = 256 * bias;
    }
    for (uint e = get_local_id(0); e < D * ${-(-layout.n_features // 16) * 16}; e += GROUP) {
        const uint j = e % D, f = e / D, block = j / 16;
        const bool short_block = f / 16 == block && j % 16 < 8;
        if (f / 16 > block) continue;
        // A short block has only its first eight features, and their high halves twice.
        const uint source = short_block ? f & ~8u : f, place = f % 16 / 8 * 2 + f % 2;
        const float term = source <= j ? 256 * factor[source * D + j] * frame[source].s1 : 0;
        const float high = as_float((as_uint(term) + 0x1000u) & 0xffffe000u);
        const uint number = 8 * block * (block + 1) + j % 16 * (block + 1) + f / 16;
        global half *fragment = (global half *)(eight + 8 + 16 * D + 128 * number + 16 * g + f % 8 / 2 * 4);
        vstore_half(high, place, fragment);
        vstore_half(source == f ? term - high : 0, 4 + place, fragment);
    }
}

<%include file="/templates/real.mako"/>
<%include file="/templates/tile/layout.mako"/>
<%include file="/kernels_cl/mixture/fp16_panel.mako"/>
typedef struct { float constant_term, means[D], biases[D], factor[D][D]; } Pack;

// Repacks plain packs for e_step_fp16.cl. Work-group k takes component k, and a share of the terms of its panel.
// scaling[f] is a feature's origin and unit.
KERNEL void pack_fp16(global const Pack *restrict packs, uint n_packs, global const float2 *restrict scaling,
                      global Panel *restrict panels) {
    const uint k = get_group_id(0), column = k % COLUMNS;
    global const Pack *pack = packs + min(k, n_packs - 1);
    global Panel *panel = panels + k / COLUMNS;
    if (get_local_id(0) == 0) panel->constants[column] = k < n_packs ? pack->constant_term : -REAL_MAX / 2;
    for (uint j = get_local_id(0); j < D; j += GROUP) {
        float bias = pack->biases[j];
        for (uint f = 0; f <= j; f++) bias -= (pack->means[f] - scaling[f].s0) * pack->factor[f][j];
        for (uint copy = 0; copy < BIAS_COPIES; copy++) panel->biases[j][column / OWN_COLUMNS][copy][column % OWN_COLUMNS] = ZOOM * bias;
    }
    for (uint i = column * GROUP + get_local_id(0); i < D * STEPS * SUBGROUP; i += COLUMNS * GROUP) {
        const uint lane = i % SUBGROUP, j = i / SUBGROUP % D, step = i / SUBGROUP / D;
        if (step > j / DEPTH) continue;
        const uint n_features = j < step * DEPTH + DEPTH / 2 ? DEPTH / 2 : DEPTH;
        float values[OWN_TERMS];
        #pragma unroll
        for (uint e = 0; e < OWN_TERMS; e++) {
            const uint other = min(k - column + term_column(lane, e), n_packs - 1);
            const uint f = step * DEPTH + feature_in_step(term_depth(lane, e)) % n_features;
            values[e] = f <= j ? ZOOM * packs[other].factor[f][j] * scaling[f].s1 : 0;
        }
        panel->terms[STEPS_BEFORE(j) + step][lane] = split_terms(values);
    }
}

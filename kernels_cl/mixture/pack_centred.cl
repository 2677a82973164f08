<%include file="/templates/real.mako"/>
<%include file="/kernels_cl/mixture/centred_pack.mako"/>
typedef struct { float constant_term, means[D], biases[D], factor[D][D]; } Pack;

// Repacks plain packs for e_step_centred.cl. Work-group k takes component k. scaling[f].s0 is a feature's origin.
KERNEL void pack_centred(global const Pack *restrict packs, global const float2 *restrict scaling, global float *restrict out) {
    global const Pack *pack = packs + get_group_id(0);
    out += get_group_id(0) * 4 * PACK_FOURS;
    if (get_local_id(0) == 0) {
        out[0] = pack->constant_term, out[1] = 0;
        for (uint i = PAIR_START(PAIRS); i < 4 * PACK_FOURS; i++) out[i] = 0;
    }
    for (uint j = get_local_id(0); j < 2 * PAIRS; j += GROUP) {
        global float *terms = out + PAIR_START(j / 2) + j % 2;
        float bias = j < D ? pack->biases[j] : 0;
        for (uint f = 0; f <= (j | 1); f++) {
            const bool inside = f <= j && j < D;
            terms[2 + 2 * f] = inside ? pack->factor[f][j] : 0;
            if (inside) bias -= (pack->means[f] - scaling[f].s0) * pack->factor[f][j];
        }
        terms[0] = bias;
    }
}

<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
<%include file="/templates/exp.mako"/>
<%include file="/kernels_cl/mixture/responsibilities.mako"/>
<%include file="/kernels_cl/mixture/centred_pack.mako"/>
<%namespace file="/kernels_cl/mixture/logsumexp.mako" import="logsumexp_add"/>
#define STAGED ${staged}

// The two reals from number i on, which is even. Neighbours share one load.
static inline real2 pair_at(local const real4 *pack, uint i) {
    const real4 four = pack[i / 4];
    return i % 4 ? four.hi : four.lo;
}

// The score of a vec of rows d, less the origin, for one component.
static inline __attribute__((always_inline)) vec score_of(const vec d[D], local const real4 *pack) {
    vec q = 0;
    #pragma unroll
    for (uint p = 0; p < PAIRS; p++) {
        const real2 biases = pair_at(pack, PAIR_START(p));
        vec even = biases.s0, odd = biases.s1;
        #pragma unroll
        for (uint f = 0; f < D; f++) {
            if (f > 2 * p + 1) continue;
            const real2 u = pair_at(pack, PAIR_START(p) + 2 + 2 * f);
            if (f <= 2 * p) even += d[f] * u.s0;
            odd += d[f] * u.s1;
        }
        q += even * even;
        if (2 * p + 1 < D) q += odd * odd;
    }
    return pair_at(pack, 0).s0 - 0.5f * LESSER(q, (vec)MAX_DISTANCE);
}

// e_step.cl for full covariances in single precision, where every mean lies within some tens of deviations of an origin.
// A work-item subtracts that from its vec of rows once, and keeps them in registers: see centred_pack.mako. Packs pass
// through local memory, STAGED at a time.
KERNEL void e_step_centred(global const vec *restrict x, uint first_segment, global const real4 *restrict packs,
                           uint n_packs, uint packs_per_range, global vec *restrict scores, uint n_scores,
                           global vec *restrict maxima, global vec *restrict sums, global ivec *restrict bests,
                           global const float2 *restrict scaling) {
    local real4 staged[STAGED * PACK_FOURS];
    const uint v = get_global_id(0), range = get_group_id(1), last = min((range + 1) * packs_per_range, n_packs);
    global const vec *rows = x + vector_start(first_segment * SEGMENT_VECTORS + v, D);
    global vec *own_scores = scores + scores_start(v / SEGMENT_VECTORS, 0, n_scores) / WIDTH + v % SEGMENT_VECTORS;
    vec d[D], row_max = -REAL_MAX, sum = 0;
    ivec best = 0;
    #pragma unroll
    for (uint f = 0; f < D; f++) d[f] = rows[f * TILE_VECTORS] - scaling[f].s0;
    for (uint first = range * packs_per_range; first < last; first += STAGED) {
        const uint end = min(first + STAGED, last);
        barrier(CLK_LOCAL_MEM_FENCE);
        #pragma unroll 4
        for (uint i = get_local_id(0); i < (end - first) * PACK_FOURS; i += GROUP) staged[i] = packs[first * PACK_FOURS + i];
        barrier(CLK_LOCAL_MEM_FENCE);
        // With few features, a loop that need not find the best component is quicker by a few percent.
        if (D <= 16 && n_scores) {
            #pragma unroll 2
            for (uint k = first; k < end; k++) {
                const vec score = score_of(d, staged + (k - first) * PACK_FOURS);
                own_scores[k * SEGMENT_VECTORS] = score;
                const vec lead = score - row_max, ratio = exp2(-M_LOG2E_F * fabs(lead));
                sum = lead > 0 ? sum * ratio + 1 : sum + ratio;
                row_max = GREATER(score, row_max);
            }
        } else {
            #pragma unroll 1
            for (uint k = first; k < end; k++) {
                const vec score = score_of(d, staged + (k - first) * PACK_FOURS);
                if (n_scores) own_scores[k * SEGMENT_VECTORS] = score;
${logsumexp_add("score", "k", "row_max", "sum", "best")}\
            }
        }
    }
    const ulong out = range * get_global_size(0) + v;
    maxima[out] = row_max, sums[out] = sum, bests[out] = best;
}

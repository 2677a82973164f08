<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
<%include file="/templates/exp.mako"/>
<%include file="/kernels_cl/mixture/responsibilities.mako"/>
<%include file="/templates/tile/layout.mako"/>
<%include file="/kernels_cl/mixture/partner_logsumexp.mako"/>
<%include file="/kernels_cl/mixture/fp16_panel.mako"/>
<%namespace file="/templates/tile/held.mako" name="held"/>
#define STRIPS ${n_strips}

// 1 / the greatest power of two that is at most x, exactly.
static inline vec inverse_power_of_two(vec x) {
    return as_vec(as_int(0x1p127f) - (as_ivec(x) & as_int(INFINITY)));
}

// The bias of a lane's column c, for each of its rows.
static inline vec bias_of(global const float4 *biases, uint c) {
    float own[BIAS_COPIES * OWN_COLUMNS];
    #pragma unroll
    for (uint i = 0; i < BIAS_COPIES * OWN_COLUMNS / 4; i++) vstore4(biases[i], i, own);
    return ((float2)(own[c], own[c + (BIAS_COPIES - 1) * OWN_COLUMNS])).s0101;
}

## q += z^2 for every coordinate of z, `n` of them at a time. Each half step has a loop of its own.
<%def name="add_squares(shrunk)">\
% for first in range(0, layout.n_features, unit.depth // 2):
<%
    count, n_steps = min(unit.depth // 2, layout.n_features - first), first // unit.depth + 1
    n = 2 if count % 2 == 0 and unit.own_columns <= 4 else 1
%>\
            #pragma unroll 1
            for (uint j = ${first}; j < ${first + count}; j += ${n}, terms += ${n * n_steps} * SUBGROUP, biases += ${n} * COLUMNS * BIAS_COPIES / 4) {
                vec z[${n}][STRIPS][OWN_COLUMNS];
                #pragma unroll
                for (uint i = 0; i < ${n}; i++)
                    FOR_OWN(strip, c) z[i][strip][c] = bias_of(biases + i * COLUMNS * BIAS_COPIES / 4, c)${" * shrink[strip]" if shrunk else ""};
${held.multiply_strips("z", "terms", n, n_steps, half_step=first % unit.depth == 0)}\
                #pragma unroll
                for (uint i = 0; i < ${n}; i++) FOR_OWN(strip, c) q[strip][c] += z[i][strip][c] * z[i][strip][c];
            }
% endfor
</%def>\
// e_step.cl for full covariances in single precision, where every mean lies within some tens of deviations of an origin.
// z = U'(x - mean) is then a split-fp16 GEMM on matrix units, of rows that stay in registers: see fp16_panel.mako.
// A row too large for fp16 is multiplied by a power of two, its `shrink`.
KERNEL void e_step_fp16(global const vec *restrict x, uint first_segment, global const Panel *restrict panels,
                        uint n_panels, uint panels_per_range, global vec *restrict scores, uint n_scores,
                        global vec *restrict maxima, global vec *restrict sums, global ivec *restrict bests,
                        global const float2 *restrict scaling) {
    DECLARE_EXCHANGE
    const uint v = (uint)get_global_id(0) / SUBGROUP * STRIPS * ROW_LANES + ROW_LANE, range = get_group_id(1);
    global const vec *rows = x + vector_start(first_segment * SEGMENT_VECTORS + v, D);  // strips lie ROW_LANES apart
    vec values[STRIPS][STEPS][OWN_DEPTH], shrink[STRIPS], least_shrink = 1;
    #pragma unroll
    for (uint i = 0; i < STEPS * OWN_DEPTH; i++) {
        const uint step = i / OWN_DEPTH, j = i % OWN_DEPTH, f = min(step * DEPTH + feature_in_step(FIRST_K + j), D - 1u);
        const float2 own = scaling[f];
        #pragma unroll
        for (uint strip = 0; strip < STRIPS; strip++)
            values[strip][step][j] = (rows[f * TILE_VECTORS + strip * ROW_LANES] - own.s0) * inverse_power_of_two(own.s1);
    }
    SplitRows held[STRIPS][STEPS];
    Rows half_steps[STRIPS][STEPS];
    LogSumExp totals[STRIPS];
    UNROLL_PRODUCTS
    for (uint strip = 0; strip < STRIPS; strip++) {
        vec largest = 0x1p14f;
        #pragma unroll
        for (uint i = 0; i < STEPS * OWN_DEPTH; i++) largest = fmax(largest, fabs(values[strip][i / OWN_DEPTH][i % OWN_DEPTH]));
        FOR_PARTNERS(bit, DEPTH_LANES) largest = fmax(largest, from_partner(largest, bit));
        shrink[strip] = inverse_power_of_two(largest * 0x1p-14f);
        least_shrink = fmin(least_shrink, shrink[strip]);
        #pragma unroll
        for (uint step = 0; step < STEPS; step++) {
            #pragma unroll
            for (uint j = 0; j < OWN_DEPTH; j++) values[strip][step][j] *= shrink[strip];
            held[strip][step] = split_rows(values[strip][step]);
            half_steps[strip][step] = split_half_step(values[strip][step]);
        }
        begin(totals + strip);
    }
    const bool shrunk = MAYBE_ANY_LANE(fmin(fmin(least_shrink.s0, least_shrink.s1), fmin(least_shrink.s2, least_shrink.s3)) < 1);

    for (uint p = range * panels_per_range; p < min((range + 1) * panels_per_range, n_panels); p++) {
        global const SplitTerms *terms = panels[p].terms[0] + LANE;
        global const float4 *biases = (global const float4 *)panels[p].biases[0][PARTNER];
        const uint k = p * COLUMNS + FIRST_COLUMN;
        float constants[OWN_COLUMNS];
        vec q[STRIPS][OWN_COLUMNS];
        FOR_OWN(strip, c) q[strip][c] = 0, constants[c] = in_pairs(panels[p].constants + FIRST_COLUMN, c);
        if (shrunk) {
${add_squares(True)}\
            FOR_OWN(strip, c) q[strip][c] = q[strip][c] * inverse_power_of_two(shrink[strip]) * inverse_power_of_two(shrink[strip]);
        } else {
${add_squares(False)}\
        }
        vec score[STRIPS][OWN_COLUMNS];
        FOR_OWN(strip, c) {
            score[strip][c] = constants[c] - 0.5f / (ZOOM * ZOOM) * fmin(q[strip][c], (vec)(ZOOM * ZOOM * MAX_DISTANCE));
            if (k + c < n_scores)
                scores[scores_start(v / SEGMENT_VECTORS, k + c, n_scores) / WIDTH + v % SEGMENT_VECTORS + strip * ROW_LANES] = score[strip][c];
        }
        #pragma unroll
        for (uint strip = 0; strip < STRIPS; strip++) add_scores(totals + strip, score[strip], OWN_COLUMNS, k, n_scores);
    }
    UNROLL_PRODUCTS
    for (uint strip = 0; strip < STRIPS; strip++) {
        merge_partners(totals + strip, n_scores);
        const ulong out = range * get_global_size(0) / PARTNERS * STRIPS + v + strip * ROW_LANES;
        if (PARTNER == 0) maxima[out] = totals[strip].row_max, sums[out] = totals[strip].sum, bests[out] = totals[strip].best;
    }
}

<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
<%include file="/templates/exp.mako"/>
<%include file="/kernels_cl/mixture/responsibilities.mako"/>
<%include file="/templates/tile/layout.mako"/>
<%include file="/kernels_cl/mixture/partner_logsumexp.mako"/>
<%include file="/kernels_cl/mixture/expanded_panel.mako"/>
<%namespace file="/templates/tile/streamed.mako" name="streamed"/>
#define STRIPS (4 / WIDTH)
#define LANE_COLUMNS (PANEL / PARTNERS)  // at most 16, so that a ulong has a bit for each score of a lane
#define OWN_FEATURE min(FEATURE(step, FIRST_K + j), D - 1u)  // the terms are 0 past the last
#define DISTANT ${4 if real == "float" else 1024} * D
// A score is off by at most this fraction of its distance plus its mean's, even if each of 2 D sums is cut off.
#define SLACK (D + 64) * REAL_EPSILON

static real exact_distance(global const real *restrict row, global const real *restrict packs, uint k) {
    real q = 0;
    for (uint first = 0; first < D; first += 128) {
        real run = 0;
        #pragma unroll 8
        for (uint f = first; f < min(first + 128, (uint)D); f++) {
            const real z = (row[(ulong)f * TILE] - pack_term(packs, k, f, MEAN)) * pack_term(packs, k, f, INVERSE) + pack_term(packs, k, f, BIAS);
            run += z * z;
        }
        q += run;
    }
    return q;
}

// e_step.cl for diagonal covariances, with the squares expanded into a GEMM on matrix units: see expanded_panel.mako. That
// loses digits if a mean lies many deviations from the origin. For such a distant component, the GEMM is a prefilter: it
// rules out the rows that score more than `cutoff` below their max, and the ambiguous rest are scored directly.
KERNEL void e_step_expanded(global const vec *restrict x, uint first_segment, global const Panel *restrict panels,
                            uint n_panels, uint panels_per_range, global vec *restrict scores, uint n_scores,
                            global vec *restrict maxima, global vec *restrict sums, global ivec *restrict bests,
                            global const real *restrict origin, global const real *restrict packs, uint n_components,
                            real cutoff) {
    DECLARE_EXCHANGE
    const uint v = ((uint)get_global_id(0) / SUBGROUP * ROW_LANES + ROW_LANE) * STRIPS, range = get_group_id(1);
    global const vec *rows = x + vector_start(first_segment * SEGMENT_VECTORS + v, D);
    LogSumExp totals[STRIPS];
    vec max_bound[STRIPS];  // no greater than the row's max
    for (uint strip = 0; strip < STRIPS; strip++) begin(totals + strip), max_bound[strip] = -REAL_MAX;
    for (uint p = range * panels_per_range; p < min((range + 1) * panels_per_range, n_panels); p++) {
        const uint k = p * PANEL + PARTNER * LANE_COLUMNS;
        global const real *constants = panels[p].constants + k % PANEL, *offsets = panels[p].offsets + k % PANEL;
        global const Terms *terms = panels[p].terms[0][0] + LANE;
        vec products[TILES][STRIPS][OWN_COLUMNS], q[STRIPS][LANE_COLUMNS];
        #pragma unroll
        for (uint tile = 0; tile < TILES; tile++) FOR_OWN(strip, c) products[tile][strip][c] = in_pairs(offsets, tile * OWN_COLUMNS + c);
<%streamed:add_steps sums="products" terms="terms" n_steps="STEPS" n_tiles="${panel // unit.columns}" column="rows + OWN_FEATURE * TILE_VECTORS" origin="origin[OWN_FEATURE]">\
                        if (IS_SQUARE(step, j)) value *= value;
</%streamed:add_steps>\
        #pragma unroll
        for (uint tile = 0; tile < TILES; tile++) FOR_OWN(strip, c) {
            const uint i = tile * OWN_COLUMNS + c;
            q[strip][i] = products[tile][strip][c];
            // fmax ignores the NaN of an overflow.
            max_bound[strip] = fmax(max_bound[strip], in_pairs(constants, i) - SLACK * in_pairs(offsets, i) - (0.5f + SLACK) * fabs(q[strip][i]));
        }
        UNROLL_PRODUCTS
        for (uint strip = 0; strip < STRIPS; strip++)
            FOR_PARTNERS(bit, PARTNERS) max_bound[strip] = fmax(max_bound[strip], from_partner(max_bound[strip], bit));

        ulong ambiguous = 0;  // bit 4 i + r is for the lane's component i and row r
        #pragma unroll
        for (uint i = 0; i < LANE_COLUMNS; i++)
            if (in_pairs(offsets, i) > DISTANT && k + i < n_components) {
                real gaps[4];
                #pragma unroll
                for (uint strip = 0; strip < STRIPS; strip++)
                    store_vec(in_pairs(constants, i) + SLACK * in_pairs(offsets, i) - (0.5f - SLACK) * q[strip][i] - max_bound[strip], strip, gaps);
                #pragma unroll
                for (uint r = 0; r < 4; r++) ambiguous |= (ulong)!(gaps[r] < -cutoff && gaps[r] >= -REAL_MAX) << (4 * i + r);
            }
        while (ambiguous) {
            const uint bit = 63 - clz(ambiguous);
            const real exact = exact_distance((global const real *)rows + bit % 4, packs, k + bit / 4);
            ambiguous ^= 1ul << bit;
            #pragma unroll
            for (uint i = 0; i < LANE_COLUMNS * STRIPS; i++)
                q[i % STRIPS][i / STRIPS] = LANES + (ireal)(i * WIDTH) == (ireal)bit ? (vec)exact : q[i % STRIPS][i / STRIPS];
        }

        #pragma unroll
        for (uint strip = 0; strip < STRIPS; strip++) {
            vec score[LANE_COLUMNS];
            #pragma unroll
            for (uint i = 0; i < LANE_COLUMNS; i++) {
                score[i] = in_pairs(constants, i) - 0.5f * fmin(q[strip][i], (vec)MAX_DISTANCE);
                if (k + i < n_scores) scores[scores_start(v / SEGMENT_VECTORS, k + i, n_scores) / WIDTH + v % SEGMENT_VECTORS + strip] = score[i];
            }
            add_scores(totals + strip, score, LANE_COLUMNS, k, n_scores);
        }
    }
    UNROLL_PRODUCTS
    for (uint strip = 0; strip < STRIPS; strip++) {
        merge_partners(totals + strip, n_scores);
        const ulong out = range * get_global_size(0) / PARTNERS * STRIPS + v + strip;
        if (PARTNER == 0) maxima[out] = totals[strip].row_max, sums[out] = totals[strip].sum, bests[out] = totals[strip].best;
    }
}

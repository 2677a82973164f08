<%include file="/templates/real.mako"/>
<%include file="/templates/tile/layout.mako"/>
<%include file="/kernels_cl/nearest/fp16_filter.mako"/>
<%namespace file="/templates/tile/packed.mako" name="packed"/>
${packed.define_blocks(columns)}
#define RANGE ${range_size}
#define RANGE_LANES (RANGE / LANE_COLUMNS)

// For each range of RANGE centres and each row: the least score, and a bit for each centre that is a candidate beside
// that one. The subgroups of a work-group lie `across` as many blocks of centres, and the rest down the rows, so that
// they share what they load. Consecutive groups take the same rows, for the same reason.
KERNEL void fp16_filter(global const RowFragment *restrict rows, global const TermRun *restrict terms, uint n_features,
                        uint n_steps, uint n_blocks, uint across, global const float *restrict constants,
                        global const float2 *restrict bounds, global const vec *restrict sizes,
                        global vec *restrict minima, global uint4 *restrict masks) {
    DECLARE_EXCHANGE
    const uint set = get_group_id(1), subgroup = get_local_id(0) / SUBGROUP, down = GROUP / SUBGROUP / across;
    const uint n_panels = n_blocks / across, n_vectors = get_num_groups(0) / n_panels * down * BLOCK_VECTORS;
    const uint row_block = get_group_id(0) / n_panels * down + subgroup / across;
    const uint term_block = set * n_blocks + get_group_id(0) % n_panels * across + subgroup % across;
    vec sums[STRIPS][TILES][OWN_COLUMNS] = {{{0}}};
${packed.multiply_blocks("sums", "rows", "row_block", "terms", "term_block", "n_steps", ahead)}\

    const uint first_centre = term_block * BLOCK_COLUMNS + PARTNER * LANE_COLUMNS;
    UNROLL_PRODUCTS
    for (uint strip = 0; strip < STRIPS; strip++) {
        const uint v = row_block * BLOCK_VECTORS + STRIP_VECTOR(strip);
        vec least = INFINITY, scores[LANE_COLUMNS];
        #pragma unroll
        for (uint m = 0; m < LANE_COLUMNS; m++) {
            scores[m] = sums[strip][m / OWN_COLUMNS][m % OWN_COLUMNS] + constants[first_centre + m];
            least = fmin(least, scores[m]);
        }
        FOR_PARTNERS(bit, RANGE_LANES) least = fmin(least, from_partner(least, bit));

        const vec limit = least + candidate_window(least, sizes[v], sizes[n_vectors + v], bounds[set], n_features);
        ivec mask = 0;
        #pragma unroll
        for (uint m = 0; m < LANE_COLUMNS; m++) mask |= (scores[m] <= limit) & 1 << m;
        mask <<= first_centre % RANGE;
        FOR_PARTNERS(bit, RANGE_LANES) mask |= integers_from_partner(mask, bit);
        if (first_centre % RANGE == 0) {
            minima[(ulong)(first_centre / RANGE) * n_vectors + v] = least;
            masks[(ulong)(first_centre / RANGE) * n_vectors + v] = as_uint4(mask);
        }
    }
}

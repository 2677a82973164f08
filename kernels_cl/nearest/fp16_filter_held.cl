<%include file="/templates/real.mako"/>
<%include file="/templates/tile/layout.mako"/>
<%include file="/kernels_cl/nearest/fp16_filter.mako"/>
<%namespace file="/templates/tile/packed.mako" name="packed"/>
${packed.define_blocks(columns)}
#define STEPS ${n_steps}
#define BLOCK_RUNS (STEPS * STEP_RUNS)

// fp16_filter.cl for rows that stay in registers, and one set. A lane meets its LANE_COLUMNS centres of one block after
// another. It keeps the least score of each member, which is a position among those, and the three least of the blocks'
// minima, with the block's number in place of their `tag_bits`. Its candidates are where a low block and a low member cross.
// words[2 PARTNER + i][row] = the first centre of the lane's i-th block x 256 + a bit for each such member. They are all 0
// if a lane has a third low block.
KERNEL void fp16_filter_held(global const RowFragment *restrict rows, global const vec *restrict sizes, uint n_features,
                             global const TermRun *restrict terms, uint n_blocks, uint tag_bits,
                             global const float8 *restrict constants, global const float2 *restrict bounds, global uint4 *restrict words) {
    DECLARE_EXCHANGE
    const uint strip = (uint)get_global_id(0) / SUBGROUP, v = strip * ROW_LANES + ROW_LANE;
    const uint n_vectors = (uint)get_global_size(0) / PARTNERS;
    rows += ((ulong)(strip / STRIPS) * STEPS * STEP_FRAGMENTS + strip % STRIPS * ROW_FRAGMENTS) * SUBGROUP + LANE;
    Rows held[STEPS];
    #pragma unroll
    for (uint i = 0; i < STEPS * ROW_FRAGMENTS; i++)
        held[i / ROW_FRAGMENTS].fragments[i % ROW_FRAGMENTS] = rows[(i / ROW_FRAGMENTS * STEP_FRAGMENTS + i % ROW_FRAGMENTS) * SUBGROUP];

    vec blocks[3], members[LANE_COLUMNS];
    blocks[0] = blocks[1] = blocks[2] = FLT_MAX;
    #pragma unroll
    for (uint m = 0; m < LANE_COLUMNS; m++) members[m] = FLT_MAX;
    terms += LANE, constants += PARTNER;
    TermRun fetched = *terms;  // a block's first terms and its constants are fetched during the block before
    float own[LANE_COLUMNS];
    vstore8(*constants, 0, own);
    #pragma unroll 1
    for (uint block = 0; block < n_blocks; block++) {
        vec scores[TILES][OWN_COLUMNS];
        #pragma unroll
        for (uint m = 0; m < LANE_COLUMNS; m++) scores[m / OWN_COLUMNS][m % OWN_COLUMNS] = own[m];
        const uint next = min(block + 1, n_blocks - 1);
        global const TermRun *these = terms + block * BLOCK_RUNS * SUBGROUP, *following = terms + next * BLOCK_RUNS * SUBGROUP;
        vstore8(constants[next * PARTNERS], 0, own);
        UNROLL_PRODUCTS
        for (uint i = 0; i < STEPS * TILES; i++) {
            const uint coming = i / RUN + 1;
            multiply_add(scores[i % TILES], held[i / TILES], fetched.tiles[i % RUN]);
            if (i % RUN == RUN - 1) fetched = (coming < BLOCK_RUNS ? these : following)[coming % BLOCK_RUNS * SUBGROUP];
        }

        vec least = FLT_MAX;  // padding scores infinity, which a tag would turn into NaN
        #pragma unroll
        for (uint m = 0; m < LANE_COLUMNS; m++) {
            least = fmin(least, scores[m / OWN_COLUMNS][m % OWN_COLUMNS]);
            members[m] = fmin(members[m], scores[m / OWN_COLUMNS][m % OWN_COLUMNS]);
        }
        const vec tagged = as_vec((as_uint4(least) & ~tag_bits) | block);
        blocks[2] = fmin(blocks[2], fmax(blocks[1], tagged));
        blocks[1] = fmin(blocks[1], fmax(blocks[0], tagged));
        blocks[0] = fmin(blocks[0], tagged);
    }

    vec least = members[0];
    #pragma unroll
    for (uint m = 1; m < LANE_COLUMNS; m++) least = fmin(least, members[m]);
    FOR_PARTNERS(bit, PARTNERS) least = fmin(least, from_partner(least, bit));
    const vec limit = least + candidate_window(least, sizes[v], sizes[n_vectors + v], bounds[0], n_features);
    const vec block_limit = limit + fabs(limit) * ((tag_bits + 2) * FLT_EPSILON);
    uint4 low_members = 0;
    #pragma unroll
    for (uint m = 0; m < LANE_COLUMNS; m++) low_members |= as_uint4(members[m] <= limit) & 1u << m;
    // A device may flush the tag of a score of 0.
    ivec fails = !(blocks[2] > block_limit) || fabs(blocks[0]) < FLT_MIN || fabs(blocks[1]) < FLT_MIN;
    FOR_PARTNERS(bit, PARTNERS) fails |= integers_from_partner(fails, bit);
    #pragma unroll
    for (uint i = 0; i < 2; i++) {
        const uint4 first = (as_uint4(blocks[i]) & tag_bits) * BLOCK_COLUMNS + PARTNER * LANE_COLUMNS;
        words[(2 * PARTNER + i) * n_vectors + v] = (first << 8 | low_members) & as_uint4(blocks[i] <= block_limit && !fails);
    }
}

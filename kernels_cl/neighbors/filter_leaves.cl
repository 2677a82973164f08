<%include file="/templates/real.mako"/>
<%include file="/templates/tile/layout.mako"/>
<%namespace file="/templates/tile/packed.mako" name="packed"/>
${packed.define_blocks(columns)}
#define LEAF (4 * BLOCK_VECTORS)
#define SLICE 32  // the leaves of the window that one work-group takes

// A row c within a query's reach has a score |c'|^2 / 2 - x'.c' below this. Rounding to fp16 moves each of the two by at
// most 2^-11 of its length, and c is no longer than the query and its reach together.
static inline vec score_limit(vec reach, vec half_square, float scale, uint n_features) {
    const float n = n_features + 16, rounding = n * FLT_EPSILON;
    const vec radius = sqrt(reach) * (scale * (1 + rounding)), longest = sqrt(2 * half_square) + radius;
    const vec farthest = radius + 0x1.02p-10f * longest + 0x1p-23f * sqrt(n);
    const vec limit = farthest * farthest / 2 - half_square + ${unit.roughness} * rounding * (longest + farthest) * (longest + farthest);
    return reach < 0 ? (vec)-INFINITY : limit;
}

// An fp16 GEMM with a threshold as its epilogue. A work-group is one subgroup: it multiplies a leaf of queries by the leaves
// that want_leaves.cl has set, and clears those. marks[word][query] gets a bit for each LANE_COLUMNS rows of the window
// that may hold a neighbour.
KERNEL void filter_leaves(global const RowFragment *restrict queries, global const vec *restrict query_squares,
                          global const uint *restrict homes, uint first_place, uint n_places, global const vec *restrict reaches,
                          uint n_features, uint n_leaves, uint first_offset, uint n_window, float scale, uint n_steps,
                          global const TermRun *restrict rows, global const float4 *restrict row_squares,
                          global uchar *restrict wanted, global uint *restrict marks) {
    DECLARE_EXCHANGE
    local uint slice_bits;
    const uint query_leaf = first_place / LEAF + get_group_id(0), first = get_group_id(1) * SLICE;
    wanted += get_group_id(0) * n_window + first;
    if (LANE == 0) slice_bits = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint i = LANE; i < min((uint)SLICE, n_window - first); i += SUBGROUP)
        if (wanted[i]) {
            atomic_or(&slice_bits, 1u << i);
            wanted[i] = 0;
        }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (!slice_bits) return;

    vec limits[STRIPS];
    #pragma unroll
    for (uint strip = 0; strip < STRIPS; strip++) {
        const uint v = query_leaf * BLOCK_VECTORS + STRIP_VECTOR(strip);
        limits[strip] = score_limit(reaches[v], query_squares[v], scale, n_features);
    }
    const uint first_leaf = (homes[query_leaf] + first_offset) % n_leaves;
    for (uint bits = slice_bits, part = 0; bits; part = (part + 1) % (LEAF / BLOCK_COLUMNS), bits &= part ? bits : bits - 1) {
        const uint offset = first + 31 - clz(bits & -bits);
        const uint block = (first_leaf + offset - (first_leaf + offset < n_leaves ? 0 : n_leaves)) * (LEAF / BLOCK_COLUMNS) + part;
        vec sums[STRIPS][TILES][OWN_COLUMNS];
        float squares[LANE_COLUMNS];
        #pragma unroll
        for (uint m = 0; m < LANE_COLUMNS; m += 4) vstore4(row_squares[(block * BLOCK_COLUMNS + PARTNER * LANE_COLUMNS + m) / 4], 0, squares + m);
        #pragma unroll
        for (uint i = 0; i < STRIPS * LANE_COLUMNS; i++)
            sums[i / LANE_COLUMNS][i / OWN_COLUMNS % TILES][i % OWN_COLUMNS] = squares[i % LANE_COLUMNS];
${packed.multiply_blocks("sums", "queries", "query_leaf", "rows", "block", "n_steps", ahead)}\

        ivec passing = 0;  // a bit for each of the lane's queries
        #pragma unroll
        for (uint strip = 0; strip < STRIPS; strip++) {
            vec least = sums[strip][0][0];
            #pragma unroll
            for (uint m = 1; m < LANE_COLUMNS; m++) least = fmin(least, sums[strip][m / OWN_COLUMNS][m % OWN_COLUMNS]);
            passing |= (least < limits[strip]) & (ivec)(1, 2, 4, 8) << 4 * strip;
        }
        const uint piece = (offset * LEAF + part * BLOCK_COLUMNS) / LANE_COLUMNS + PARTNER;
        for (uint passed = passing.s0 | passing.s1 | passing.s2 | passing.s3; passed; passed &= passed - 1) {
            const uint i = 31 - clz(passed & -passed);
            atomic_or(marks + piece / 32 * n_places + get_group_id(0) * LEAF + 4 * STRIP_VECTOR(i / 4) + i % 4, 1u << piece % 32);
        }
    }
}

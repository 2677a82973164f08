<%include file="/templates/real.mako"/>
<%include file="/templates/tile/layout.mako"/>
<%namespace file="/templates/tile/packed.mako" name="packed"/>
${packed.define_blocks(columns)}
#define LEAF ${leaf}
// An fp16 GEMM with a threshold as its epilogue. candidates[branch][k / 64] has a bit for each leaf of the branch that
// may have a point within the cutoff of one of those 64 seeds, which are a subgroup's. A seed s and a point y, from
// prefilter_pack.cl, are surely farther apart if s.y - norm(y) < norm(s) - threshold.
KERNEL void fp16_prefilter(global const RowFragment *restrict seeds, global const vec *restrict seed_norms,
                           global const TermRun *restrict points, global const float4 *restrict point_norms,
                           uint n_steps, uint n_leaves, float threshold, global ulong *restrict candidates) {
    DECLARE_EXCHANGE
    local ulong found[GROUP];
    const uint id = get_local_id(0), block = get_global_id(0) / SUBGROUP, branch = get_group_id(1);
    const uint first = branch * LEAF * LEAF, end = min(first + LEAF * LEAF, n_leaves * LEAF);
    vec limits[STRIPS];
    #pragma unroll
    for (uint strip = 0; strip < STRIPS; strip++) limits[strip] = seed_norms[block * BLOCK_VECTORS + STRIP_VECTOR(strip)] - threshold;

    ulong near = 0;
    for (uint k = first; k < end; k += BLOCK_COLUMNS) {
        vec sums[STRIPS][TILES][OWN_COLUMNS];
        float norms[LANE_COLUMNS];
        #pragma unroll
        for (uint m = 0; m < LANE_COLUMNS; m += 4) vstore4(point_norms[(k + PARTNER * LANE_COLUMNS + m) / 4], 0, norms + m);
        #pragma unroll
        for (uint i = 0; i < STRIPS * LANE_COLUMNS; i++)
            sums[i / LANE_COLUMNS][i / OWN_COLUMNS % TILES][i % OWN_COLUMNS] = -norms[i % LANE_COLUMNS];
${packed.multiply_blocks("sums", "seeds", "block", "points", "k / BLOCK_COLUMNS", "n_steps")}\
        ivec within = 0;
        #pragma unroll
        for (uint strip = 0; strip < STRIPS; strip++) {
            vec peak = sums[strip][0][0];
            #pragma unroll
            for (uint m = 1; m < LANE_COLUMNS; m++) peak = fmax(peak, sums[strip][m / OWN_COLUMNS][m % OWN_COLUMNS]);
            within |= peak >= limits[strip];
        }
        near |= (ulong)any(within) << (k - first) / LEAF;
    }
    found[id] = near;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (LANE > 0) return;
    for (uint other = 1; other < SUBGROUP; other++) near |= found[id + other];
    candidates[(ulong)branch * (get_global_size(0) / SUBGROUP) + block] = near;
}

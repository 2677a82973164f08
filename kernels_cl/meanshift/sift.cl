<%include file="/templates/real.mako"/>
<%include file="/templates/mma.mako"/>
<% unrolled = "#pragma unroll" if tensor_cores == "ptx" else "#pragma unroll 1" %>\
#define LEAF ${leaf}
#define EIGHTS ${min(leaf, 32) // 8}
// hints[bundle][k / 64] has a bit for each leaf of the bundle that can have a point within reach of one of those 64 seeds.
// A seed s and a point y, from to_halves.cl, are surely apart if s.y - square(y) < square(s) - `allowance`.
// A warp takes four tiles of 16 seeds, and EIGHTS times 8 points at a time.
KERNEL void sift(global const uint4 *restrict seeds, global const float *restrict seed_squares,
                 global const uint4 *restrict points, global const float2 *restrict point_squares, uint n_blocks,
                 uint n_leaves, float allowance, global ulong *restrict hints) {
    DECLARE_EXCHANGE
    local ulong found[GROUP];
    const uint id = get_local_id(0), lane = id % 32, warp = get_global_id(0) / 32, bundle = get_group_id(1);
    const uint first = bundle * LEAF * LEAF, end = min(first + LEAF * LEAF, n_leaves * LEAF);
    seeds += (ulong)warp * 4 * n_blocks * 32 + lane;
    float least[8];
    #pragma unroll
    for (uint r = 0; r < 8; r++) least[r] = seed_squares[warp * 64 + 8 * r + lane / 4] - allowance;

    ulong near = 0;
    for (uint k = first; k < end; k += 8 * EIGHTS) {
        global const uint4 *own = points + (ulong)k / 16 * n_blocks * 32 + lane;
        float4 z[EIGHTS][4];
        #pragma unroll
        for (uint i = 0; i < 4 * EIGHTS; i++) z[i / 4][i % 4] = -point_squares[k / 2 + i / 4 * 4 + lane % 4].s0101;
        #pragma unroll ${2 if tensor_cores == "ptx" else 1}
        for (uint block = 0; block < n_blocks; block++) {
            uint4 a[4], b[EIGHTS / 2];
            #pragma unroll
            for (uint m = 0; m < 4; m++) a[m] = seeds[(m * n_blocks + block) * 32];
            #pragma unroll
            for (uint j = 0; j < EIGHTS / 2; j++) b[j] = own[(j * n_blocks + block) * 32];
            ${unrolled}
            for (uint i = 0; i < 4 * EIGHTS; i++)
                z[i / 4][i % 4] = mma_fp16(a[i % 4], i / 4 % 2 ? b[i / 8].odd : b[i / 8].even, z[i / 4][i % 4]);
        }
        int any_near = 0;
        #pragma unroll
        for (uint m = 0; m < 4; m++) {
            float4 most = z[0][m];
            #pragma unroll
            for (uint e = 1; e < EIGHTS; e++) most = fmax(most, z[e][m]);
            any_near |= (fmax(most.s0, most.s1) >= least[2 * m]) | (fmax(most.s2, most.s3) >= least[2 * m + 1]);
        }
        near |= (ulong)any_near << (k - first) / LEAF;
    }
    found[id] = near;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (lane > 0) return;
    for (uint other = 1; other < 32; other++) near |= found[id + other];
    hints[(ulong)bundle * (get_global_size(0) / 32) + warp] = near;
}

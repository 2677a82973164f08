<%include file="/templates/real.mako"/>
<%include file="/templates/mma.mako"/>
<% unrolled = "#pragma unroll" if tensor_cores == "sm_90" else "#pragma unroll 1" %>\
#define LEAF ${leaf}
#define B_FRAGMENTS ${min(leaf, 32) // 8}
// An fp16 GEMM with a threshold as its epilogue. candidates[branch][k / 64] has a bit for each leaf of the branch that
// may have a point within the cutoff of one of those 64 seeds. A seed s and a point y, from pack_fp16.cl, are surely
// farther apart if s.y - norm(y) < norm(s) - threshold.
// A warp takes four A fragments of 16 seeds, and B_FRAGMENTS of 8 points at a time.
KERNEL void fp16_prefilter(global const uint4 *restrict seeds, global const float *restrict seed_norms,
                           global const uint4 *restrict points, global const float2 *restrict point_norms,
                           uint n_blocks, uint n_leaves, float threshold, global ulong *restrict candidates) {
    DECLARE_EXCHANGE
    local ulong found[GROUP];
    const uint id = get_local_id(0), lane = id % 32, warp = get_global_id(0) / 32, branch = get_group_id(1);
    const uint first = branch * LEAF * LEAF, end = min(first + LEAF * LEAF, n_leaves * LEAF);
    seeds += (ulong)warp * 4 * n_blocks * 32 + lane;
    float limit[8];
    #pragma unroll
    for (uint r = 0; r < 8; r++) limit[r] = seed_norms[warp * 64 + 8 * r + lane / 4] - threshold;

    ulong near = 0;
    for (uint k = first; k < end; k += 8 * B_FRAGMENTS) {
        global const uint4 *own = points + (ulong)k / 16 * n_blocks * 32 + lane;
        float4 z[B_FRAGMENTS][4];
        #pragma unroll
        for (uint i = 0; i < 4 * B_FRAGMENTS; i++) z[i / 4][i % 4] = -point_norms[k / 2 + i / 4 * 4 + lane % 4].s0101;
        #pragma unroll ${2 if tensor_cores == "sm_90" else 1}
        for (uint block = 0; block < n_blocks; block++) {
            uint4 a[4], b[B_FRAGMENTS / 2];
            #pragma unroll
            for (uint m = 0; m < 4; m++) a[m] = seeds[(m * n_blocks + block) * 32];
            #pragma unroll
            for (uint j = 0; j < B_FRAGMENTS / 2; j++) b[j] = own[(j * n_blocks + block) * 32];
            ${unrolled}
            for (uint i = 0; i < 4 * B_FRAGMENTS; i++)
                z[i / 4][i % 4] = mma_fp16(a[i % 4], i / 4 % 2 ? b[i / 8].odd : b[i / 8].even, z[i / 4][i % 4]);
        }
        int any_near = 0;
        #pragma unroll
        for (uint m = 0; m < 4; m++) {
            float4 peak = z[0][m];
            #pragma unroll
            for (uint e = 1; e < B_FRAGMENTS; e++) peak = fmax(peak, z[e][m]);
            any_near |= (fmax(peak.s0, peak.s1) >= limit[2 * m]) | (fmax(peak.s2, peak.s3) >= limit[2 * m + 1]);
        }
        near |= (ulong)any_near << (k - first) / LEAF;
    }
    found[id] = near;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (lane > 0) return;
    for (uint other = 1; other < 32; other++) near |= found[id + other];
    candidates[(ulong)branch * (get_global_size(0) / 32) + warp] = near;
}

<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
<%include file="/templates/exp.mako"/>
<%include file="/kernels_cl/mixture/responsibilities.mako"/>
// Bit r of masks[run][k] says whether component k has any responsibility for row r of a run of 64: whether its score
// is above the row's greatest plus `cutoff`. If so, that score is replaced by weight x responsibility.
// Work-group (s, b) takes segment s of components 16 b to 16 b + 15.
KERNEL void mask_rows(global vec *restrict scores, uint n_scores, global const vec *restrict row_max,
                      global const vec *restrict scale, uint n_components, real cutoff, global ulong *restrict masks) {
    local uchar bits[16][SEGMENT_VECTORS + 4];
    const uint segment = get_group_id(0), first_k = get_group_id(1) * 16;
    for (uint i = get_local_id(0); i < SEGMENT_VECTORS; i += GROUP) {
        const vec own_max = row_max[segment * SEGMENT_VECTORS + i], row_scale = scale[segment * SEGMENT_VECTORS + i];
        global vec *score = scores + scores_start(segment, first_k, n_scores) / WIDTH + i;
        vec gaps[16];
        #pragma unroll
        for (uint m = 0; m < 16; m++) gaps[m] = first_k + m < n_components ? score[m * SEGMENT_VECTORS] - own_max : (vec)-REAL_MAX;
        #pragma unroll
        for (uint m = 0; m < 16; m++) {
            const uint found = ${" | ".join(f"(gaps[m].s{lane} > cutoff) << {lane}" for lane in range(width))};
            bits[m][i] = found;
            if (found) score[m * SEGMENT_VECTORS] = exp_negative_vec(gaps[m]) * row_scale;
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint e = get_local_id(0); e < 16 * (SEGMENT / 64); e += GROUP) {
        const uint m = e % 16, run = e / 16;
        ulong word = 0;
        #pragma unroll
        for (uint i = 0; i < 64 / WIDTH; i++) word |= (ulong)bits[m][run * (64 / WIDTH) + i] << i * WIDTH;
        if (first_k + m < n_components) masks[((ulong)segment * (SEGMENT / 64) + run) * n_components + first_k + m] = word;
    }
}

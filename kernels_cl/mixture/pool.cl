<%include file="/templates/real.mako"/>
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define TOTAL(slot) ((double)totals[2 * ((ulong)(slot) * n_components + k)] + totals[2 * ((ulong)(slot) * n_components + k) + 1])
// The covariance that tied components share: the sum of their scatters about their new means, over that of their counts.
KERNEL void pool(global const real *totals, global const uint *sum_slots, global const uint *product_slots,
                 uint n_components, uint n, double ridge, global double *pooled) {
    const uint e = get_global_id(0), i = e / n, c = e % n;
    if (i >= n) return;
    double scatter = 0, count = 0;
    for (uint k = 0; k < n_components; k++) {
        scatter += TOTAL(product_slots[e]) - TOTAL(sum_slots[i]) * TOTAL(sum_slots[c]) / TOTAL(0) + (i == c ? ridge : 0);
        count += TOTAL(0);
    }
    pooled[e] = scatter / count;
}

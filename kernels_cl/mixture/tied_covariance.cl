<%include file="/templates/real.mako"/>
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define TOTAL(slot) ((double)totals[2 * ((ulong)(slot) * n_components + k)] + totals[2 * ((ulong)(slot) * n_components + k) + 1])
#define MEAN(f) (centres[(ulong)k * n + (f)] - origin[f] + TOTAL(sum_slots[f]) / TOTAL(0))
// The covariance that tied components share: the sum of their scatters about their new means, over that of their counts.
// Given `overall`, the covariance of all rows about `origin`, it is that less the covariance of the means; and a variance
// is NaN, which m_step.cl flags, if the overall one is more than `max_ratio` times as large.
KERNEL void tied_covariance(global const real *totals, global const uint *sum_slots, global const uint *product_slots,
                            uint n_components, uint n, double ridge, global const real *centres,
                            global const double *origin, global const double *overall, double max_ratio,
                            global double *pooled) {
    const uint e = get_global_id(0), i = e / n, c = e % n;
    if (i >= n) return;
    double scatter = 0, count = 0;
    for (uint k = 0; k < n_components; k++) {
        if (overall) scatter -= TOTAL(0) * (MEAN(i) * MEAN(c));
        else scatter += TOTAL(product_slots[e]) - TOTAL(sum_slots[i]) * TOTAL(sum_slots[c]) / TOTAL(0);
        count += TOTAL(0);
    }
    const double whole = overall ? overall[e] : 0, covariance = whole + (scatter + (i == c ? n_components * ridge : 0)) / count;
    pooled[e] = overall && i == c && max_ratio * covariance < whole ? NAN : covariance;
}

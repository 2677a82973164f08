<%include file="/templates/real.mako"/>
<%include file="/templates/extended.mako"/>
<% scalar = "double" if doubles else "float" %>\
#define TOTAL(slot) exact_sum(totals[2 * ((ulong)(slot) * n_components + k)], totals[2 * ((ulong)(slot) * n_components + k) + 1])
#define SHIFT(f) divide(TOTAL(sum_slots[f]), TOTAL(0))
#define MEAN(f) add(exact_sum(centres[(ulong)k * n + (f)], -origin[f]), SHIFT(f))
// The covariance that tied components share: the sum of their scatters about their new means, over that of their counts.
// Given `overall`, the covariance of all rows about `origin`, it is that less the covariance of the means; and a variance
// is NaN, which m_step.cl flags, if the overall one is more than `max_ratio` times as large.
KERNEL void tied_covariance(global const real *totals, global const uint *sum_slots, global const uint *product_slots,
                            uint n_components, uint n, ${scalar} ridge, global const real *centres,
                            global const real *origin, global const ext *overall, ${scalar} max_ratio,
                            global ext *pooled) {
    const uint e = get_global_id(0), i = e / n, c = e % n;
    if (i >= n) return;
    ext scatter = extend(i == c ? n_components * ridge : 0), count = extend(0);
    for (uint k = 0; k < n_components; k++) {
        if (overall) scatter = subtract(scatter, multiply(TOTAL(0), multiply(MEAN(i), MEAN(c))));
        else scatter = add(scatter, subtract(TOTAL(product_slots[e]), multiply(TOTAL(0), multiply(SHIFT(i), SHIFT(c)))));
        count = add(count, TOTAL(0));
    }
    const ext whole = overall ? overall[e] : extend(0), covariance = add(whole, divide(scatter, count));
    pooled[e] = overall && i == c && max_ratio * rough(covariance) < rough(whole) ? extend(NAN) : covariance;
}

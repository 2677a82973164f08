<%include file="/templates/real.mako"/>
<%include file="/templates/each.mako"/>
// The weight of each of a row's k neighbours: exp(-(d - rho) / sigma), and at most 1. rho is the least distance above 0,
// and sigma makes the weights add up to `total`, but is at least a thousandth of the mean distance.
// The distances are ascending.
KERNEL void memberships(global const real *restrict distances, uint n_rows, uint k, uint n_neighbors, float total,
                        global float *restrict weights) {
    EACH(row, n_rows) {
        global const real *d = distances + (ulong)row * k;
        global float *w = weights + (ulong)row * k;
        // In units of the largest distance, so that the data's own scale does not matter.
        const real largest = d[k - 1] > 0 ? d[k - 1] : 1;
        real rho = 0;
        float sum = 0;
        for (uint m = 0; m < k; m++) {
            rho = rho > 0 ? rho : d[m];
            w[m] = (d[m] - rho) / largest;
            sum += (float)(d[m] / largest);
        }
        // The sum of the weights is convex in 1 / sigma, so Newton's method climbs to the root from 0 and never passes it.
        const float steepest = 1000 * n_neighbors / fmax(sum, 1.0f);
        float rate = 0;
        for (uint turn = 0; turn < 64; turn++) {
            float excess = -total, slope = 0;
            for (uint m = 0; m < k; m++) {
                const float weight = exp(-rate * w[m]);
                excess += weight;
                slope += w[m] * weight;
            }
            if (excess < 1e-6f * total || rate == steepest) break;
            rate = excess < (steepest - rate) * slope ? rate + excess / slope : steepest;
        }
        for (uint m = 0; m < k; m++) w[m] = fmax(exp(-rate * w[m]), 1e-30f);  // an edge keeps its place in the graph
    }
}

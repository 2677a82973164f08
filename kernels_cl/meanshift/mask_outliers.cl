<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
<%include file="/templates/each.mako"/>
// labels[row] = -1 if the row is farther than `cutoff` from its centre.
KERNEL void mask_outliers(global const real *restrict x, uint first_segment, uint n_rows, uint n_features,
                          global const real *restrict centres, real cutoff, global int *restrict labels) {
    #pragma OPENCL FP_CONTRACT OFF  // a row exactly at the cutoff must count as it does in scikit-learn
    EACH(k, n_rows) {
        global const real *row = x + row_start((ulong)first_segment * SEGMENT + k, n_features);
        global const real *centre = centres + (ulong)labels[k] * n_features;
        real q = 0;
        for (ulong f = 0; f < n_features; f++) q += (row[f * TILE] - centre[f]) * (row[f * TILE] - centre[f]);
        if (sqrt(q) > cutoff) labels[k] = -1;
    }
}

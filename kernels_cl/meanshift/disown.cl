<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
<%include file="/kernels_cl/meanshift/each.mako"/>
// labels[row] = -1 if the row is farther than `reach` from the centre that it is labelled with.
KERNEL void disown(global const real *restrict x, uint first_segment, uint n_rows, uint n_features,
                   global const real *restrict centres, real reach, global int *restrict labels) {
    #pragma OPENCL FP_CONTRACT OFF  // a row at the very edge falls as it does in scikit-learn
    EACH(k, n_rows) {
        global const real *row = x + row_start((ulong)first_segment * SEGMENT + k, n_features);
        global const real *centre = centres + (ulong)labels[k] * n_features;
        real q = 0;
        for (ulong f = 0; f < n_features; f++) q += (row[f * TILE] - centre[f]) * (row[f * TILE] - centre[f]);
        if (sqrt(q) > reach) labels[k] = -1;
    }
}

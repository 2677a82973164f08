<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
<%include file="/templates/each.mako"/>
// points[c][row] = (x - mean) . axes[c], where c is the second number of the work-group.
KERNEL void project_rows(global const real *restrict x, uint n_rows, uint n_features, global const real *restrict mean,
                         global const real *restrict axes, uint pitch, global float *restrict points) {
    const uint c = get_group_id(1);
    EACH(row, n_rows) {
        global const real *values = x + row_start(row, n_features);
        real sum = 0;
        for (uint f = 0; f < n_features; f++) sum += (values[f * TILE] - mean[f]) * axes[c * n_features + f];
        points[(ulong)c * pitch + row] = clamp(sum, (real)-1e6f, (real)1e6f);  // a wild row must not overflow
    }
}

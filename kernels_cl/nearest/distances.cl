<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
<%namespace file="/kernels_cl/nearest/metric.mako" import="direct_distances, define_distance"/>
${define_distance()}
// out[row][k] = the distance from the row to centre k. A work-item takes four rows, and every
// `team`th vector of centres.
KERNEL void distances(global const real *restrict x, uint first_segment, uint n_rows, uint n_features,
                      global const vec *restrict centres, uint n_centres, uint team, global real *restrict out) {
    const uint row = get_global_id(0) / team * 4;
    if (row >= n_rows) return;
% for r in range(4):
    global const real *values${r} = x + row_start(first_segment * SEGMENT + row + ${r}, n_features);
% endfor
    for (uint k = get_global_id(0) % team * WIDTH; k < n_centres; k += team * WIDTH) {
        global const vec *columns = centres + vector_start(k / WIDTH, n_features);
${direct_distances([f"values{r}[f * TILE]" for r in range(4)], ["columns[f * TILE_VECTORS]"])}\
        real found[4][WIDTH];
% for r in range(4):
        store_vec(DISTANCE(q${r}_0), 0, found[${r}]);
% endfor
        for (uint r = 0; r < 4; r++)
            for (uint lane = 0; lane < WIDTH; lane++)
                if (k + lane < n_centres) out[(ulong)(row + r) * n_centres + k + lane] = found[r][lane];
    }
}

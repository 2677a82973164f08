<%include file="/templates/real.mako"/>
<%include file="/templates/each.mako"/>
<%include file="/templates/philox.mako"/>
// mapped[c] = matrix[c] . (y, 1), drawn softly to within `bound` of 0, plus noise that is uniform within `noise`.
// c is the second number of the work-group.
KERNEL void map_points(global const float *restrict points, uint n_rows, uint pitch, global const float *restrict matrix,
                       float bound, float noise, ulong seed, global float *restrict mapped) {
    const uint c = get_group_id(1), n_components = get_num_groups(1);
    matrix += c * (n_components + 1);
    EACH(row, n_rows) {
        float y = matrix[n_components];
        for (uint j = 0; j < n_components; j++) y += matrix[j] * points[(ulong)j * pitch + row];
        y /= sqrt(1 + (y / bound) * (y / bound));
        mapped[(ulong)c * pitch + row] = y + noise * (2 * to_uniform(philox(seed, row, c).s0) - 1);
    }
}

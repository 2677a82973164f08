<%include file="/templates/real.mako"/>
<%include file="/templates/each.mako"/>
// The points, stored row after row. A new row that equals its nearest fitted row takes that one's place among the `others`.
// k is 0 if the rows are the fitted ones.
KERNEL void publish_points(global const float *points, uint n_rows, uint pitch, uint n_components, uint k,
                           global const real *distances, global const int *neighbours, global const float *others,
                           uint other_pitch, global float *restrict embedding) {
    EACH(row, n_rows) {
        const int is_copy = k > 0 && distances[(ulong)row * k] == 0;
        for (ulong c = 0; c < n_components; c++)
            embedding[(ulong)row * n_components + c] = is_copy ? others[c * other_pitch + neighbours[(ulong)row * k]] : points[c * pitch + row];
    }
}

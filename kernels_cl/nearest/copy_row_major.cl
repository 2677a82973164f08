<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
// Copies a block so that each row's features lie together, in fours, and pads them with zeros. A work-item takes one row.
KERNEL void copy_row_major(global const real *restrict x, uint n_features, global real4 *restrict copy) {
    const uint row = get_global_id(0), n_fours = (n_features + 3) / 4;
    x += row_start(row, n_features);
    #pragma unroll 4
    for (uint i = 0; i < n_fours; i++) {
        real four[4];
        #pragma unroll
        for (uint j = 0; j < 4; j++) four[j] = 4 * i + j < n_features ? x[(4 * i + j) * TILE] : 0;
        copy[(ulong)row * n_fours + i] = vload4(0, four);
    }
}

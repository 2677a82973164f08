<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
<%include file="/templates/each.mako"/>
// Copies the rows list[first], list[first + 1], ... into tiles of `tile` rows, each stored column after column.
// Rows n to n_padded are the last of them, times `padding`.
KERNEL void gather(global const real *restrict rows, uint n_columns, global const uint *restrict list, uint first,
                   uint n, uint n_padded, real padding, uint tile, global real *restrict out) {
    EACH(k, n_padded) {
        global const real *row = rows + row_start(list[first + min(k, n - 1)], n_columns);
        global real *target = out + (ulong)(k / tile) * n_columns * tile + k % tile;
        for (uint f = 0; f < n_columns; f++) target[(ulong)f * tile] = row[(ulong)f * TILE] * (k < n ? 1 : padding);
    }
}

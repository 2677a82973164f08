<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
<%include file="/kernels_cl/summaries/keys.mako"/>
// keys[c][places[row]] = the key of the row's value in columns[c], for the rows of a block. A work-group takes a segment.
KERNEL void scatter_keys(global const real *restrict x, uint first_segment, uint n_rows, uint n_features,
                         global const uint *restrict columns, uint n_columns, global const uint *restrict places,
                         uint first_row, ulong pitch, global ireal *restrict keys) {
    const uint first = (uint)get_group_id(0) * SEGMENT;
    for (uint c = 0; c < n_columns; c++) {
        global const real *column = x + (ulong)columns[c] * TILE;
        global ireal *own = keys + c * pitch;
        for (uint row = first + get_local_id(0) * WIDTH; row < min(first + SEGMENT, n_rows); row += GROUP * WIDTH) {
            const vec some = *(global const vec *)(column + row_start(first_segment * SEGMENT + row, n_features));
            const ivec found = KEY_OF(some, as_ivec(some));
% for lane in range(width):
            if (row + ${lane} < n_rows) own[places[first_row + row + ${lane}]] = found.s${f"{lane:x}"};
% endfor
        }
    }
}

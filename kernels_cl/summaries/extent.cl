<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
// extents[s] = the least and the greatest of segment s's values in a column, among those from `low` to `high`.
KERNEL void extent(global const real *restrict x, uint first_segment, uint n_rows, uint n_features, uint column,
                   real low, real high, global real2 *restrict extents) {
    local real2 own[GROUP];
    const uint first = (uint)get_group_id(0) * SEGMENT;
    real least = INFINITY, greatest = -INFINITY;
    for (uint row = first + get_local_id(0); row < min(first + SEGMENT, n_rows); row += GROUP) {
        const real value = x[row_start(first_segment * SEGMENT + row, n_features) + (ulong)column * TILE];
        if (value >= low && value <= high) least = LESSER(value, least), greatest = GREATER(value, greatest);
    }
    own[get_local_id(0)] = (real2)(least, greatest);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) == 0) {
        for (uint i = 1; i < GROUP; i++) least = LESSER(own[i].s0, least), greatest = GREATER(own[i].s1, greatest);
        extents[get_group_id(0)] = (real2)(least, greatest);
    }
}

<%include file="/templates/real.mako"/>
<%include file="/kernels_cl/similarity/strength.mako"/>
// counts[row] = how many of a block's scores in that row reach the threshold; on the `diagonal`, only of those to
// the right of it. NaN reaches none. A group takes one row.
KERNEL void count_edges(global const real *restrict scores, uint n_columns, uint diagonal, real threshold,
                        global uint *restrict counts) {
    local uint total;
    const uint row = get_group_id(0);
    global const real *row_scores = scores + (ulong)row * n_columns;
    if (get_local_id(0) == 0) total = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    uint count = 0;
    for (size_t column = (diagonal ? row + 1 : 0) + get_local_id(0); column < n_columns; column += GROUP)
        count += STRENGTH(row_scores[column]) >= threshold;
    if (count) atomic_add(&total, count);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) == 0) counts[row] = total;
}

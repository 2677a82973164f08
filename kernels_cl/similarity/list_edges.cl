<%include file="/templates/real.mako"/>
<%include file="/kernels_cl/similarity/strength.mako"/>
// Lists the edges that count_edges counted, in order of their columns, from starts[row] on. A group takes one row,
// and each of its work-items `span` consecutive columns.
KERNEL void list_edges(global const real *restrict scores, uint n_columns, uint diagonal, real threshold,
                       global const uint *restrict starts, uint first_column,
                       global int *restrict edge_columns, global real *restrict edge_scores) {
    const uint row = get_group_id(0), first = diagonal ? row + 1 : 0;
    global const real *row_scores = scores + (ulong)row * n_columns;
    const uint span = starts[row] == starts[row + 1] ? 0 : (n_columns - first + GROUP - 1) / GROUP;
    const uint begin = first + get_local_id(0) * span, end = min(begin + span, n_columns);
    uint position = starts[row];
% if group_size > 1:
    local uint counts[GROUP];
    uint count = 0;
    for (uint column = begin; column < end; column++) count += STRENGTH(row_scores[column]) >= threshold;
    counts[get_local_id(0)] = count;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (count == 0) return;
    for (uint earlier = 0; earlier < get_local_id(0); earlier++) position += counts[earlier];
% endif
    for (uint column = begin; column < end; column++)
        if (STRENGTH(row_scores[column]) >= threshold) {
            edge_columns[position] = first_column + column;
            edge_scores[position++] = row_scores[column];
        }
}

<%include file="/templates/real.mako"/>
// Lists the edges that count_edges counted, in order of their columns, from starts[row] on. A group takes one row,
// and each of its work-items one stretch of the row.
KERNEL void list_edges(global const real *restrict scores, uint n_columns, uint diagonal, real threshold,
                       global const uint *restrict starts, uint first_column,
                       global int *restrict edge_columns, global real *restrict edge_scores) {
    const uint row = get_group_id(0), first = diagonal ? row + 1 : 0;
    global const real *line = scores + (ulong)row * n_columns;
    const uint stretch = starts[row] == starts[row + 1] ? 0 : (n_columns - first + GROUP - 1) / GROUP;
    const uint begin = first + get_local_id(0) * stretch, end = min(begin + stretch, n_columns);
    uint place = starts[row];
% if group_size > 1:
    local uint counts[GROUP];
    uint count = 0;
    for (uint column = begin; column < end; column++) count += line[column] >= threshold;
    counts[get_local_id(0)] = count;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (count == 0) return;
    for (uint earlier = 0; earlier < get_local_id(0); earlier++) place += counts[earlier];
% endif
    for (uint column = begin; column < end; column++)
        if (line[column] >= threshold) {
            edge_columns[place] = first_column + column;
            edge_scores[place++] = line[column];
        }
}

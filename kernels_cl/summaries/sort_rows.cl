<%include file="/templates/real.mako"/>
// A counting sort of the rows by their cells, in two launches. Work-group g takes a run of rows, and has a counter for
// each cell. The first launch counts. Before the second, the host turns each counter into the place of the first of
// those rows; and then each row's cell is replaced by its place. The order within a cell does not matter to a median.
KERNEL void sort_rows(global uint *restrict cells, uint n_rows, uint run, uint n_cells, global uint *all_counters,
                      uint is_placing) {
    global uint *counters = all_counters + get_group_id(0) * n_cells;
    const uint first = (uint)get_group_id(0) * run, end = first + min(run, n_rows - first);
    for (uint row = first + get_local_id(0); row < end; row += GROUP) {
        const uint place = ${"counters[cells[row]]++" if group_size == 1 else "atomic_inc(counters + cells[row])"};
        if (is_placing) cells[row] = place;
    }
}

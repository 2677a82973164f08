<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
// parts[p][k] = the sum of w (x - centres[k], 1) over the rows of run p that have label k.
// Each entry has one owner, so no atomics are needed: on a GPU a work-item owns a column of a part, and on
// a CPU the whole part.
KERNEL void sum_by_label(global const real *restrict x, global const real *restrict weights, uint first_segment,
                         uint n_rows, uint n_features, global const int *restrict labels,
                         global const real *restrict centres, uint n_centres, uint rows_per_part,
                         global real *restrict parts) {
    const uint n_columns = n_features + 1, n_owners = ${"n_columns" if gpu else "1"};
    const uint p = get_global_id(0) / n_owners, first_column = get_global_id(0) % n_owners;
    if ((ulong)p * rows_per_part >= n_rows) return;
    global real *part = parts + (ulong)p * n_centres * n_columns;
    for (ulong entry = first_column; entry < (ulong)n_centres * n_columns; entry += n_owners) part[entry] = 0;

    for (uint row = p * rows_per_part; row < min((p + 1) * rows_per_part, n_rows); row++) {
        global const real *values = x + row_start(first_segment * SEGMENT + row, n_features);
        const real weight = weights[first_segment * SEGMENT + row];
        const ulong k = labels[row];
        for (uint c = first_column; c < n_columns; c += n_owners)
            part[k * n_columns + c] += c < n_features ? weight * (values[c * TILE] - centres[k * n_features + c]) : weight;
    }
}

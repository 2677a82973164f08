<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
// parts[p][k] = the sum of w (x - centres[k], 1) over the rows of run p that have label k.
// Each entry has one owner, so no atomics are needed: on a GPU a work-item owns a column of a part, and on
// a CPU the whole part.
KERNEL void sum_by_label(global const vec *restrict x, global const vec *restrict weights, uint first_segment,
                         uint n_rows, uint n_features, global const int${width} *restrict labels,
                         global const real *restrict centres, uint n_centres, uint rows_per_part,
                         global real *restrict parts) {
    const uint n_columns = n_features + 1, n_owners = ${"n_columns" if gpu else "1"};
    const uint p = get_global_id(0) / n_owners, first_column = get_global_id(0) % n_owners;
    if ((ulong)p * rows_per_part >= n_rows) return;
    global real *part = parts + (ulong)p * n_centres * n_columns;
    for (ulong entry = first_column; entry < (ulong)n_centres * n_columns; entry += n_owners) part[entry] = 0;

    // Padding has weight 0, so whole vectors of rows are safe to take.
    for (uint v = p * rows_per_part / WIDTH; v * WIDTH < min((p + 1) * rows_per_part, n_rows); v++) {
        global const vec *rows = x + vector_start(first_segment * SEGMENT_VECTORS + v, n_features);
        const vec weight = weights[first_segment * SEGMENT_VECTORS + v];
        const int${width} label = labels[v];
        for (uint c = first_column; c < n_columns; c += n_owners) {
            const uint f = min(c, n_features - 1);
            const vec centre = (vec)(${", ".join(f"centres[label.s{lane:x} * n_features + f]" for lane in range(width))});
            const vec term = c < n_features ? weight * (rows[f * TILE_VECTORS] - centre) : weight;
% for lane in range(width):
            part[label.s${f"{lane:x}"} * n_columns + c] += term.s${f"{lane:x}"};
% endfor
        }
    }
}

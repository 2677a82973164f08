<%include file="/templates/real.mako"/>
<%include file="/templates/each.mako"/>
// picked[row] = the block's score in the column chosen[row], or NaN if that is not among its columns.
KERNEL void pick_scores(global const real *restrict scores, uint n_rows, uint n_columns,
                        global const int *restrict chosen, global real *restrict picked) {
    EACH(row, n_rows) picked[row] = (uint)chosen[row] < n_columns ? scores[(ulong)row * n_columns + chosen[row]] : NAN;
}

<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
// A histogram of each group of rows: counts[group][bin] gains the block's rows there. Each axis is one of `columns`, and
// has `side` bins. axes[a] is its low end as the sum of two reals, and the bins in a unit. The first axis runs fastest.
// A row beyond the ends counts in the nearest bin, and in counts[n_counts] too. One with a missing value has a last bin.
KERNEL void count_bins(global const real *restrict x, uint first_segment, uint n_rows, uint n_features,
                       global const uint *restrict columns, uint n_axes, global const real4 *restrict axes, uint side,
                       global const uint *restrict groups, uint first_row, uint n_counts, global uint *counts) {
    const uint first = (uint)get_group_id(0) * SEGMENT;
    for (uint row = first + get_local_id(0); row < min(first + SEGMENT, n_rows); row += GROUP) {
        global const real *values = x + row_start(first_segment * SEGMENT + row, n_features);
        uint bin = 0, n_bins = 1, missing = 0, beyond = 0;
        for (uint a = 0; a < n_axes; a++, n_bins *= side) {
            const real steps = (values[(ulong)columns[a] * TILE] - axes[a].s0 - axes[a].s1) * axes[a].s2;
            missing |= steps != steps;
            beyond |= steps < 0 || steps >= side;
            bin += n_bins * (steps >= side ? side - 1 : steps > 0 ? (uint)steps : 0);
        }
        atomic_inc(counts + groups[first_row + row] * (n_bins + 1) + (missing ? n_bins : bin));
        if (beyond && !missing) atomic_inc(counts + n_counts);
    }
}

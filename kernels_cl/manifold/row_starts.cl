<%include file="/templates/real.mako"/>
// A prefix sum of k + extras[row]. A work-item takes `run` rows: it starts from firsts[item], and leaves there the sum
// at its end. So a launch from zeros gives the runs' totals, and one from the prefix sums of those gives the result.
KERNEL void row_starts(global const uint *restrict extras, uint n_rows, uint k, uint run, global uint *restrict firsts,
                       global uint *restrict starts) {
    const uint item = get_global_id(0), end = min((item + 1) * run, n_rows);
    if (item * run >= n_rows) return;
    uint sum = firsts[item];
    for (uint row = item * run; row < end; row++) {
        starts[row] = sum;
        sum += k + extras[row];
    }
    firsts[item] = sum;
    if (end == n_rows) starts[n_rows] = sum;
}

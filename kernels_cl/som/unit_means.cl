<%include file="/templates/real.mako"/>
// means[map][block][unit] = the weight of the rows that a unit won, and their mean in a block of ${block} features, in
// ${pitch} reals. `sums` holds sum_by_label's results, each as a pair. Besides, `n_kept` such pairs go into a history.
#define TOTAL(column) (sums[2 * (unit * n_columns + (column))] + sums[2 * (unit * n_columns + (column)) + 1])
KERNEL void unit_means(global const real *restrict old, global const real *restrict sums, uint n_units, uint n_features,
                       uint n_columns, ulong n_records, global real *restrict means, global const real2 *restrict kept,
                       uint first_kept, uint n_kept, global real2 *restrict history, uint place) {
    const ulong record = get_global_id(0);
    for (ulong i = record; i < n_kept; i += get_global_size(0)) history[place + i] = kept[first_kept + i];
    if (record >= n_records) return;
    const uint n_blocks = (n_features + ${block - 1}) / ${block}, first_feature = record / n_units % n_blocks * ${block};
    const ulong unit = record / n_units / n_blocks * n_units + record % n_units;
    const real n = TOTAL(min(n_features + first_feature, n_columns - 1));
    means[record * ${pitch}] = n;
    for (uint j = 1; j < ${pitch}; j++) {
        const uint f = min(first_feature + j - 1, n_features - 1);
        means[record * ${pitch} + j] = old[unit * n_features + f] + TOTAL(f) * (1 / n);
    }
}

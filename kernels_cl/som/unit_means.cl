<%include file="/templates/real.mako"/>
// means[map][block][unit] = a record of ${pitch} reals: the weight of the rows whose BMU is the unit, and their mean in a
// block of ${block} features. `sums` holds sum_by_label.cl's results, each as a compensated pair.
// To save a launch, it also copies `n_errors` such pairs into the history.
#define TOTAL(column) (sums[2 * (unit * n_columns + (column))] + sums[2 * (unit * n_columns + (column)) + 1])
KERNEL void unit_means(global const real *restrict codebooks, global const real *restrict sums, uint n_units,
                       uint n_features, uint n_columns, ulong n_records, global real *restrict means,
                       global const real2 *restrict errors, uint error_offset, uint n_errors,
                       global real2 *restrict history, uint position) {
    const ulong record = get_global_id(0);
    for (ulong i = record; i < n_errors; i += get_global_size(0)) history[position + i] = errors[error_offset + i];
    if (record >= n_records) return;
    const uint n_blocks = (n_features + ${block - 1}) / ${block}, first_feature = record / n_units % n_blocks * ${block};
    const ulong unit = record / n_units / n_blocks * n_units + record % n_units;
    const real n = TOTAL(min(n_features + first_feature, n_columns - 1));
    means[record * ${pitch}] = n;
    for (uint j = 1; j < ${pitch}; j++) {
        const uint f = min(first_feature + j - 1, n_features - 1);
        means[record * ${pitch} + j] = codebooks[unit * n_features + f] + TOTAL(f) * (1 / n);
    }
}

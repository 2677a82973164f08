<%include file="/templates/real.mako"/>
#define RUN ${run}
#define RANGE ${range_size}
#define BATCH 4  // the rows that are fetched together
// sum_sorted.cl for one set, and for the rows of copy_row_major.cl, which can be fetched one by one. A work-item takes
// four features of one label, and consecutive runs, in which sort_labels.cl has listed that label's rows.
KERNEL void sum_members(global const real4 *restrict x, global const real *restrict weights, uint first_row, uint n_runs,
                        uint n_features, global const ushort *restrict members, global const ushort *restrict ends,
                        global const real *restrict centres, uint n_centres, uint runs_per_partial, global real *restrict partials) {
    const uint n_fours = (n_features + 3) / 4, k = (uint)get_global_id(0) / n_fours, four = (uint)get_global_id(0) % n_fours;
    const uint p = get_group_id(1), n_ranges = (n_centres + RANGE - 1) / RANGE;
    if (k >= n_centres) return;
    const uint4 f = min(4 * four + (uint4)(0, 1, 2, 3), (uint4)(n_features - 1));
    centres += (ulong)k * n_features;
    const real4 centre = (real4)(centres[f.s0], centres[f.s1], centres[f.s2], centres[f.s3]);
    real4 sum = 0;
    real weight = 0;
    for (uint run = p * runs_per_partial; run < min((p + 1) * runs_per_partial, n_runs); run++) {
        global const ushort *listed = members + ((ulong)run * n_ranges + k / RANGE) * RUN, *own_end = ends + (ulong)run * n_centres + k;
        real4 run_sum = 0;
        real run_weight = 0;
        for (uint first = k % RANGE ? own_end[-1] : 0, end = *own_end; first < end; first += BATCH) {
            #pragma unroll
            for (uint j = first; j < first + BATCH; j++) {
                const uint row = first_row + run * RUN + listed[min(j, end - 1)];
                const real w = weights[row] * (j < end);
                run_sum += w * (x[(ulong)row * n_fours + four] - centre);
                run_weight += w;
            }
        }
        sum += run_sum;
        weight += run_weight;
    }
    global real *partial = partials + ((ulong)p * n_centres + k) * (n_features + 1);
% for j in reversed(range(4)):
    partial[f.s${j}] = sum.s${j};
% endfor
    if (four == 0) partial[n_features] = weight;
}

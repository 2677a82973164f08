<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
<%include file="/templates/exp.mako"/>
<%namespace file="/templates/reduce.mako" import="group_sum"/>
// Finishes the E-step: log-density = row_max + log(sum), merged over the ranges of components that e_step.cl left.
// The first range of `maxima` and `sums` then holds each row's row_max and scale (see responsibilities.mako), and
// partials[segment] the sum of weight x log-density. Log-densities and labels are written only `for_rows`.
KERNEL void logsumexp(global const vec *restrict weights, uint first_segment, uint n_ranges, uint for_rows,
                      global vec *restrict maxima, global vec *restrict sums, global const ivec *restrict bests,
                      global vec *restrict densities, global int *restrict labels, global real *restrict partials) {
    local real totals[GROUP];
    const ulong range_step = get_num_groups(0) * SEGMENT_VECTORS;
    vec likelihood = 0;
    for (uint i = get_local_id(0); i < SEGMENT_VECTORS; i += GROUP) {
        const uint v = get_group_id(0) * SEGMENT_VECTORS + i;
        vec row_max = maxima[v], sum = sums[v];
        ivec best = for_rows ? bests[v] : 0;
        for (ulong at = v + range_step; at < n_ranges * range_step; at += range_step) {
            const ivec higher = maxima[at] > row_max;
            const vec ratio = exp_negative_vec(higher ? row_max - maxima[at] : maxima[at] - row_max);
            sum = higher ? sum * ratio + sums[at] : sum + sums[at] * ratio;
            best = higher ? bests[at] : best;
            row_max = higher ? maxima[at] : row_max;
        }
        const vec weight = weights[first_segment * SEGMENT_VECTORS + v], density = row_max + log(sum);
        if (n_ranges > 1) maxima[v] = row_max;
        sums[v] = weight / sum;
        if (for_rows) {
            densities[v] = density;
            store_vec(convert_int${width}(best), v, labels);
        }
        likelihood += weight * density;
    }
${group_sum("totals", "sum_lanes(likelihood)")}
    if (get_local_id(0) == 0) partials[get_group_id(0)] = totals[0];
}

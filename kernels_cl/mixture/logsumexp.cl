<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
<%include file="/templates/exp.mako"/>
<%namespace file="/templates/reduce.mako" import="group_sum"/>
// Joins the ranges that `expect` left. The first range's place in `tops` and `sums` then holds each row's top
// and scale (see kernels_cl/mixture/responsibilities.mako), and parts[segment] the sum of w x log-density. Densities and labels are
// written only `for_rows`.
KERNEL void logsumexp(global const vec *restrict weights, uint first_segment, uint n_ranges, uint for_rows,
                      global vec *restrict tops, global vec *restrict sums, global const ivec *restrict bests,
                      global vec *restrict densities, global int *restrict labels, global real *restrict parts) {
    local real totals[GROUP];
    const ulong range_step = get_num_groups(0) * SEGMENT_VECTORS;
    vec likelihood = 0;
    for (uint i = get_local_id(0); i < SEGMENT_VECTORS; i += GROUP) {
        const uint v = get_group_id(0) * SEGMENT_VECTORS + i;
        vec top = tops[v], sum = sums[v];
        ivec best = for_rows ? bests[v] : 0;
        for (ulong at = v + range_step; at < n_ranges * range_step; at += range_step) {
            const ivec higher = tops[at] > top;
            const vec ratio = exp_negative_vec(higher ? top - tops[at] : tops[at] - top);
            sum = higher ? sum * ratio + sums[at] : sum + sums[at] * ratio;
            best = higher ? bests[at] : best;
            top = higher ? tops[at] : top;
        }
        const vec weight = weights[first_segment * SEGMENT_VECTORS + v], density = top + log(sum);
        if (n_ranges > 1) tops[v] = top;
        sums[v] = weight / sum;
        if (for_rows) {
            densities[v] = density;
            store_vec(convert_int${width}(best), v, labels);
        }
        likelihood += weight * density;
    }
${group_sum("totals", "sum_lanes(likelihood)")}
    if (get_local_id(0) == 0) parts[get_group_id(0)] = totals[0];
}

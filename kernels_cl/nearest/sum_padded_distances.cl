<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
<%include file="/kernels_cl/nearest/padded_distance.mako"/>
<%namespace file="/templates/reduce.mako" import="group_sum"/>
// sum_distances.cl for wide rows without NaN, from the fp16 filter's padded centres. A work-item takes one row, and
// partials[group][set] are the sums of w d and of w.
KERNEL void sum_padded_distances(global const float *restrict x, global const float *restrict weights, uint first_segment,
                                 uint n_features, global const float *restrict padded, uint depth, uint n_padded,
                                 global const int *restrict labels, global float *restrict partials) {
    local float sums[GROUP];
    const uint set = get_group_id(1), row = first_segment * SEGMENT + get_global_id(0);
    const uint label = max(labels[set * get_global_size(0) + get_global_id(0)], 0);
    const float q = padded_distance(x + row_start(row, n_features), padded + ((ulong)set * n_padded + label) * depth, n_features);
% for number, value in enumerate(["weights[row] * sqrt(q)", "weights[row]"]):
${group_sum("sums", value)}
    if (get_local_id(0) == 0) partials[(get_group_id(0) * get_num_groups(1) + set) * 2 + ${number}] = sums[0];
% endfor
}

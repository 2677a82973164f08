<%include file="/templates/real.mako"/>
<%namespace file="/templates/reduce.mako" import="group_sum"/>
// partials[p][i][j] = the sum of y_i y_j over run p of the points, for j below n_components; and for the last j, of y_i.
KERNEL void point_moments(global const float *restrict points, uint n_rows, uint pitch, uint n_components, uint run,
                          global float *restrict partials) {
    local float sums[GROUP];
    const uint p = get_group_id(0), pair = get_group_id(1), i = pair / (n_components + 1), j = pair % (n_components + 1);
    float sum = 0;
    for (uint row = p * run + get_local_id(0); row < min((p + 1) * run, n_rows); row += GROUP)
        sum += points[(ulong)i * pitch + row] * (j < n_components ? points[(ulong)j * pitch + row] : 1);
${group_sum("sums", "sum")}
    if (get_local_id(0) == 0) partials[p * get_num_groups(1) + pair] = sums[0];
}

<%include file="/templates/real.mako"/>
<%include file="/kernels_cl/rbm/layer.mako"/>
<%namespace file="/templates/reduce.mako" import="group_sum"/>
// Replaces `other` by its errors, scale |other - layer| or else (other - layer)^2, and gives each row's mean error.
// A work-group takes a row.
KERNEL void row_errors(global const real *layer, global real *other, uint n_units, uint pitch, global const real *scale,
                       uint squared, global real *means) {
    local real sums[GROUP];
    const uint row = get_group_id(0);
    vec own = 0;
    for (uint n = get_local_id(0) * WIDTH; n < pitch; n += GROUP * WIDTH) {
        const vec gap = AT(other, row, n, pitch) - AT(layer, row, n, pitch);
        const vec error = squared ? gap * gap : fabs(gap) * AT(scale, 0, n, pitch);
        AT(other, row, n, pitch) = error;
        own += error;
    }
${group_sum("sums", "sum_lanes(own)")}
    if (get_local_id(0) == 0) means[row] = sums[0] / n_units;
}

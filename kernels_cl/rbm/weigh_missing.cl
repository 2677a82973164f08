<%include file="/templates/real.mako"/>
<%include file="/kernels_cl/rbm/layer.mako"/>
<%namespace file="/templates/reduce.mako" import="group_sum"/>
// target = source x gains, with 0 for NaN. The rows begin at `first` in the launch's slot, and their gains at 0.
// With `marks`, the gains are set beforehand. That of a number is 1. That of a NaN is 0, or as much more as makes
// its row's gains add up to `share` of the units. A work-group takes a row.
KERNEL void weigh_missing(global const real *source, global real *target, uint first, uint n_slots, uint stride,
                          uint n_units, uint pitch, uint marks, real share, global real *gains) {
    local real sums[GROUP];
    const uint row = get_group_id(0), at = first + SLOT_ROW(n_slots, stride) + row;
    vec own = 0;
    for (uint n = get_local_id(0) * WIDTH; marks && n < pitch; n += GROUP * WIDTH) {
        const vec value = AT(source, at, n, pitch);
        own += value != value ? (vec)1 : (vec)0;
    }
${group_sum("sums", "sum_lanes(own)")}
    const vec of_missing = fmax(1 - (1 - share) * n_units / fmax(sums[0], (real)1), (real)0);
    for (uint n = get_local_id(0) * WIDTH; n < pitch; n += GROUP * WIDTH) {
        const vec value = AT(source, at, n, pitch);
        if (marks) AT(gains, row, n, pitch) = value != value ? of_missing : (vec)1;
        AT(target, at, n, pitch) = value != value ? (vec)0 : value * AT(gains, row, n, pitch);
    }
}

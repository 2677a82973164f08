<%include file="/templates/real.mako"/>
<%namespace file="/templates/reduce.mako" import="group_sum"/>
// Moves a hidden unit's running mean towards its mean over one phase, whose rows are already divided by sign x n_rows.
// Then push = cost (target - running mean). That becomes `shift`; or, if that is null, it is added to the phase's
// values, and so to the gradients of the unit's bias and weights.
KERNEL void sparsity(global real *hidden, uint first, uint n_rows, uint pitch, real sign, real decay, real target,
                     real cost, global real *activity, global real *shift) {
    local real sums[GROUP];
    const uint j = get_group_id(0);
    global real *column = hidden + (ulong)first * pitch + j;
    real own = 0;
    for (uint row = get_local_id(0); row < n_rows; row += GROUP) own += column[(ulong)row * pitch];
${group_sum("sums", "own")}
    if (get_local_id(0) == 0) {
        activity[j] = decay * activity[j] + (1 - decay) * sign * sums[0];
        sums[0] = cost * (target - activity[j]);
        if (shift) shift[j] = sums[0];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (!shift)
        for (uint row = get_local_id(0); row < n_rows; row += GROUP) column[(ulong)row * pitch] += sums[0] / n_rows;
}

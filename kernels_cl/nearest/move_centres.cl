<%include file="/templates/real.mako"/>
<%namespace file="/templates/reduce.mako" import="group_sum"/>
// Lloyd's update: centres[k] += sum w (x - centres[k]) / sum w. `totals` has those sums as (high, low) pairs.
// A work-group takes one centre, and writes outcomes[k] = its squared move and its weight. An empty one stays.
// `previous` keeps the centres as they were. The labels' fingerprint is moved to after the last outcome, so that one read
// fetches all.
KERNEL void move_centres(global real *restrict centres, uint n_features, global const real2 *restrict totals,
                         global real *restrict previous, global real2 *restrict outcomes, global uint2 *restrict fingerprint) {
    local real sums[GROUP];
    const uint k = get_group_id(0);
    totals += (ulong)k * (n_features + 1);
    const real weight = totals[n_features].s0 + totals[n_features].s1;
    real square = 0;
    for (uint f = get_local_id(0); f < n_features; f += GROUP) {
        const real before = centres[k * n_features + f];
        const real after = weight > 0 ? before + (totals[f].s0 + totals[f].s1) / weight : before;
        previous[k * n_features + f] = before;
        centres[k * n_features + f] = after;
        square += (after - before) * (after - before);
    }
${group_sum("sums", "square")}
    if (get_local_id(0) == 0) outcomes[k] = (real2)(sums[0], weight);
    if (get_global_id(0) > 0) return;
    *(global uint2 *)(outcomes + get_num_groups(0)) = *fingerprint;
    *fingerprint = 0;
}

<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
// Work-group t draws picks[first_trial + t] from segments[t], in proportion to w d^2, where d is the distance to the
// nearest seed: `closest`, which does not yet know of the row picks[newest]. fractions[t] is uniform on [0, 1).
KERNEL void draw_seeds(global const real *x, global const real *weights, uint n_features, global const real *closest,
                       global const uint *segments, global const real *fractions,
                       global uint *picks, uint newest, uint first_trial) {
    local real potentials[SEGMENT];
    const uint t = get_group_id(0), first = segments[t] * SEGMENT;
    global const real *seed = x + row_start(picks[newest], n_features);
    for (uint r = get_local_id(0); r < SEGMENT; r += GROUP) {
        global const real *values = x + row_start(first + r, n_features);
        real q = 0;
        for (uint f = 0; f < n_features; f++) {
            const real d = values[f * TILE] - seed[f * TILE];
            q += d * d;
        }
        potentials[r] = weights[first + r] * min(q, closest[first + r]);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) == 0) {
        real left = 0;
        for (uint r = 0; r < SEGMENT; r++) left += potentials[r];
        left *= fractions[t];
        uint drawn = 0;
        for (uint r = 0; r < SEGMENT; r++) {
            if (potentials[r] > 0 && left >= 0) drawn = r;
            left -= potentials[r];
        }
        picks[first_trial + t] = first + drawn;
    }
}

<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
<%namespace file="/templates/reduce.mako" import="group_sum"/>
// One step of greedy k-means++. `closest`, each row's squared distance to its nearest seed, first takes in
// the row picks[newest]. Then potentials[t][segment] = the sum of w closest, if picks[first_trial + t] were a seed.

static inline vec squared_distance(global const vec *x, uint v, uint row, uint n_features) {
    global const vec *rows = x + vector_start(v, n_features);
    global const real *seed = (global const real *)x + row_start(row, n_features);
    vec q = 0;
    #pragma unroll 4
    for (uint f = 0; f < n_features; f++) {
        const vec d = rows[f * TILE_VECTORS] - seed[f * TILE];
        q += d * d;
    }
    return q;
}

KERNEL void try_seeds(global const vec *restrict x, global const vec *restrict weights, uint n_features,
                      global const uint *restrict picks, uint newest, uint first_trial, uint n_trials,
                      global vec *restrict closest, global real *restrict potentials) {
    local real sums[GROUP];
    const uint first = get_group_id(0) * SEGMENT_VECTORS + get_local_id(0);
    const uint last = (get_group_id(0) + 1) * SEGMENT_VECTORS;
    for (uint v = first; v < last; v += GROUP) {
        const vec q = squared_distance(x, v, picks[newest], n_features);
        closest[v] = first_trial == 0 ? q : min(q, closest[v]);
    }
    for (uint t = 0; t < n_trials; t++) {
        vec potential = 0;
        for (uint v = first; v < last; v += GROUP)
            potential += weights[v] * min(squared_distance(x, v, picks[first_trial + t], n_features), closest[v]);
${group_sum("sums", "sum_lanes(potential)")}
        if (get_local_id(0) == 0) potentials[t * get_num_groups(0) + get_group_id(0)] = sums[0];
    }
}

<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
<%namespace file="/templates/reduce.mako" import="group_sum"/>
#define BATCH 10  // the seeds that share one reading of the rows
// One step of greedy k-means++. `closest`, each row's squared distance to its nearest seed, first takes in
// the row picks[newest]. Then potentials[t][segment] = the sum of w closest, if picks[first_trial + t] were a seed.
KERNEL void try_seeds(global const vec *restrict x, global const vec *restrict weights, uint n_features,
                      global const uint *restrict picks, uint newest, uint first_trial, uint n_trials,
                      global vec *restrict closest, global real *restrict potentials) {
    local real sums[GROUP];
    for (int first = -1; first < (int)n_trials; first += BATCH) {  // the newest seed is number -1
        global const real *seeds[BATCH];
        real batch_potentials[BATCH];
        #pragma unroll
        for (int j = 0; j < BATCH; j++) {
            const uint pick = first + j < 0 ? newest : first_trial + min(first + j, (int)n_trials - 1);
            seeds[j] = (global const real *)x + row_start(picks[pick], n_features);
            batch_potentials[j] = 0;
        }
        for (uint v = get_group_id(0) * SEGMENT_VECTORS + get_local_id(0); v < (get_group_id(0) + 1) * SEGMENT_VECTORS; v += GROUP) {
            global const vec *rows = x + vector_start(v, n_features);
            vec q[BATCH] = {0};
            #pragma unroll 2
            for (uint f = 0; f < n_features; f++) {
                const vec column = rows[f * TILE_VECTORS];
                #pragma unroll
                for (uint j = 0; j < BATCH; j++) {
                    const vec d = column - seeds[j][f * TILE];
                    q[j] += d * d;
                }
            }
            if (first < 0) closest[v] = first_trial == 0 ? q[0] : min(q[0], closest[v]);
            #pragma unroll
            for (uint j = 0; j < BATCH; j++) batch_potentials[j] += sum_lanes(weights[v] * LESSER(q[j], closest[v]));
        }
        for (int t = max(first, 0); t < min(first + BATCH, (int)n_trials); t++) {
${group_sum("sums", "batch_potentials[t - first]")}
            if (get_local_id(0) == 0) potentials[t * get_num_groups(0) + get_group_id(0)] = sums[0];
        }
    }
}

<%include file="/templates/real.mako"/>
<%include file="/templates/each.mako"/>
// sums[run] = the weighted sum of the profiles of members[starts[run]] up to members[starts[run + 1]].
// A work-item takes one vector of samples of one run.
KERNEL void sum_profiles(global const vec *restrict profiles, uint n_vectors, global const uint *restrict members,
                         global const real *restrict weights, global const uint *restrict starts, uint n_sums,
                         global vec *restrict sums) {
    EACH(place, n_sums) {
        const uint run = place / n_vectors;
        vec sum = 0;
        for (uint i = starts[run]; i < starts[run + 1]; i++) sum += weights[i] * profiles[(ulong)members[i] * n_vectors + place % n_vectors];
        sums[place] = sum;
    }
}

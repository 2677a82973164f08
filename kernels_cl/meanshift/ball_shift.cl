<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
<%include file="/templates/each.mako"/>
<%namespace file="/kernels_cl/meanshift/origin.mako" import="origin"/>
// One mean shift step: moves each listed seed to the mean that its partial sums from ball_query.cl give, and makes
// their weight its intensity. It stops if it moved by at most `tol`, or if this is the `last` step. n_iter keeps the
// latest step at which any seed stopped. TEAM work-items share a seed.
#define TEAM ${min(team, group_size)}
#define SEEDS (GROUP / TEAM)

KERNEL void ball_shift(global const real *restrict sums, uint n_partials, uint pitch, global const uint *restrict list,
                       uint first, uint n, uint n_features, real grid, real cutoff, real tol, uint step, uint last,
                       global real *restrict seeds, global real *restrict moving, global real *restrict intensities,
                       global uint *n_iter) {
% if gpu:
    local real moves[GROUP];
% endif
    const uint member = get_local_id(0) / SEEDS;
    for (uint item = 0; item < ITEMS; item++) {
        const uint k = (get_group_id(0) * ITEMS + item) * SEEDS + get_local_id(0) % SEEDS;
        const uint i = list[first + min(k, n - 1)];
        const int active = k < n;
        global const real *own = sums + row_start(k, n_features + 1);
        const ulong partial_pitch = (ulong)pitch * (n_features + 1);
        real weight = 0, moved = 0;
        if (active) {
            #pragma unroll 8
            for (uint p = 0; p < n_partials; p++) weight += own[p * partial_pitch];
        }
        for (ulong f = member; weight > 0 && f < n_features; f += TEAM) {
            real sum = 0;
            #pragma unroll 8
            for (uint p = 0; p < n_partials; p++) {
                const real term = own[p * partial_pitch + (f + 1) * TILE];
                sum += own[p * partial_pitch] > 0 ? term : 0;
            }
            global real *place = seeds + row_start(i, n_features) + f * TILE;
            const real mean = ${origin("*place")} + sum / weight, gap = mean - *place;
            if (gap <= cutoff && gap >= -cutoff) {  // only rounding can put a mean beyond the cutoff
                *place = mean;
                moved += gap * gap;
            }
        }
% if gpu:
        moves[get_local_id(0)] = moved;
        barrier(CLK_LOCAL_MEM_FENCE);
        for (uint other = 1; member == 0 && other < TEAM; other++) moved += moves[get_local_id(0) + other * SEEDS];
% endif
        if (!active || member) continue;
        if (weight > 0 || step == 0) intensities[i] = weight;
        if (sqrt(moved) <= tol || last) {
            moving[i] = 0;
            atomic_max(n_iter, step);
        }
    }
}

<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
<%include file="/kernels_cl/mixture/responsibilities.mako"/>
% if at_random:
<%include file="/templates/philox.mako"/>
// The responsibilities of a start: uniform random numbers, scaled to add up to 1 in each row.
% else:
// The responsibilities of a start: 1 for each row's label, and 0 for the rest.
% endif
KERNEL void initial_responsibilities(global const real *restrict weights, uint first_segment, uint n_components,
                                     ${"ulong seed, ulong first_row" if at_random else "global const int *restrict labels"},
                                     global real *restrict scores, global real *restrict row_max,
                                     global real *restrict scale) {
    const uint segment = get_group_id(0);
    const uint first = segment * SEGMENT + get_local_id(0), last = (segment + 1) * SEGMENT;
    for (uint row = first; row < last; row += GROUP) {
        row_max[row] = 0;
        scale[row] = ${0 if at_random else 1};  // until the end, the sum of the row's responsibilities
    }
    for (uint k = 0; k < n_components; k++) {
        global real *score = scores + scores_start(segment, k, n_components);
        for (uint row = first; row < last; row += GROUP) {
% if at_random:
            const real resp = to_uniform(philox(seed, first_row + row, k).x);
            score[row % SEGMENT] = log(resp);
            scale[row] += resp;
% else:
            score[row % SEGMENT] = labels[row] == (int)k ? 0 : -MAX_DISTANCE;
% endif
        }
    }
    for (uint row = first; row < last; row += GROUP) scale[row] = weights[first_segment * SEGMENT + row] / scale[row];
}

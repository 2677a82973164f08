<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
<%include file="/templates/exp.mako"/>
<%include file="/kernels_cl/mixture/responsibilities.mako"/>
// Turns scale[row], which for a row of weight 1 is the responsibility of its likeliest component, into that of the
// component's whole group. A tie goes to the first component. Work-group s takes segment s.
KERNEL void group_probability(global const real *restrict scores, uint n_scores, global const real *restrict row_max,
                              global vec *restrict scale, uint n_components, global const int *restrict groups) {
    const uint segment = get_group_id(0);
    for (uint i = get_local_id(0); i < SEGMENT_VECTORS; i += GROUP) {
        const ulong v = segment * SEGMENT_VECTORS + i;
        vec best = -REAL_MAX, sum = 0;
        ivec group = 0;
        for (uint k = 0; k < n_components; k++) {
            const vec score = load_vec(i, scores + scores_start(segment, k, n_scores));
            group = score > best ? (ivec)(groups[k]) : group;
            best = score > best ? score : best;
        }
        for (uint k = 0; k < n_components; k++) {
            const vec gap = load_vec(i, scores + scores_start(segment, k, n_scores)) - load_vec(v, row_max);
            sum += group == (ivec)(groups[k]) ? exp_negative_vec(gap) : (vec)0;
        }
        scale[v] *= sum;
    }
}

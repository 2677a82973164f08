<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
<%include file="/kernels_cl/mixture/responsibilities.mako"/>
// out[row][k] = the responsibility of component k, for rows of weight 1. Work-group (s, b) takes segment s
// and components b span to (b + 1) span. Unlike the sums of a fit, these keep their smallest values.
KERNEL void probabilities(global const real *restrict scores, uint n_scores, global const real *restrict row_max,
                          global const real *restrict scale, uint n_components, uint span, global real *restrict out) {
    const uint segment = get_group_id(0), first = get_group_id(1) * span, last = min(first + span, n_components);
    for (uint i = get_local_id(0); i < SEGMENT_VECTORS; i += GROUP) {
        const ulong v = segment * SEGMENT_VECTORS + i;
        for (uint k = first; k < last; k++) {
            const vec score = load_vec(i, scores + scores_start(segment, k, n_scores));
            const vec resp = exp(score - load_vec(v, row_max)) * load_vec(v, scale);
% for lane in range(width):
            out[(v * WIDTH + ${lane}) * n_components + k] = resp.s${f"{lane:x}"};
% endfor
        }
    }
}

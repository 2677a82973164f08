<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
<%namespace file="/kernels_cl/nearest/metric.mako" import="direct_distances, define_distance"/>
<%namespace file="/templates/reduce.mako" import="group_sum"/>
${define_distance()}
// partials[segment][set] = the sums of w d and of w over the segment's labelled rows, where d is the distance
// from a row to the centre of its label.
KERNEL void sum_distances(global const vec *restrict x, global const vec *restrict weights, uint first_segment,
                          uint n_features, global const real *restrict centres, uint n_centres, uint n_sets,
                          global const int${width} *restrict labels, global real *restrict partials) {
    local real sums[GROUP];
    const uint set = get_group_id(0) % n_sets, segment = get_group_id(0) / n_sets;
    vec distance = 0, weight = 0;
    for (uint v = segment * SEGMENT_VECTORS + get_local_id(0); v < (segment + 1) * SEGMENT_VECTORS; v += GROUP) {
        global const vec *rows = x + vector_start(first_segment * SEGMENT_VECTORS + v, n_features);
        const int${width} label = labels[(ulong)set * (get_num_groups(0) / n_sets) * SEGMENT_VECTORS + v];
% for lane in range(width):
        global const real *centre${lane} = centres + row_start(set * n_centres + max(label.s${f"{lane:x}"}, 0), n_features);
% endfor
${direct_distances(["rows[f * TILE_VECTORS]"], ["(vec)(" + ", ".join(f"centre{lane}[f * TILE]" for lane in range(width)) + ")"])}\
        const vec w = q0_0 == q0_0 ? weights[first_segment * SEGMENT_VECTORS + v] : (vec)0;
        distance += q0_0 == q0_0 ? w * DISTANCE(q0_0) : (vec)0;
        weight += w;
    }
% for number, name in enumerate(["distance", "weight"]):
${group_sum("sums", f"sum_lanes({name})")}
    if (get_local_id(0) == 0) partials[((ulong)segment * n_sets + set) * 2 + ${number}] = sums[0];
% endfor
}

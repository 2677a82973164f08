<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
// Sets found[0] if a value of column f is further than `reach` from centre[f]. Padding has no weight, and is left out.
// A work-group takes a segment of rows.
KERNEL void outside(global const vec *x, global const vec *weights, uint first_segment, uint n_features,
                    global const real *centre, real reach, global uint *found) {
    const uint first = (first_segment + get_group_id(0)) * SEGMENT_VECTORS;
    vec n_outside = 0;
    for (uint v = first + get_local_id(0); v < first + SEGMENT_VECTORS; v += GROUP) {
        global const vec *values = x + vector_start(v, n_features);
        const vec weight = weights[v];
        for (uint f = 0; f < n_features; f++)
            n_outside += fabs(values[(ulong)f * TILE_VECTORS] - centre[f]) > reach ? weight : (vec)0;
    }
    if (sum_lanes(n_outside) > 0) atomic_or(found, 1);
}

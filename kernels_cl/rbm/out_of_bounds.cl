<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
// Sets found[0] if a value of column f is below bounds[f].x or above bounds[f].y. Padding has no weight, and is left
// out. A work-group takes a segment of rows.
KERNEL void out_of_bounds(global const vec *x, global const vec *weights, uint first_segment, uint n_features,
                          global const real2 *bounds, global uint *found) {
    const uint first = (first_segment + get_group_id(0)) * SEGMENT_VECTORS;
    vec n_outside = 0;
    for (uint v = first + get_local_id(0); v < first + SEGMENT_VECTORS; v += GROUP) {
        const vec weight = weights[v];
        for (uint f = 0; f < n_features; f++) {
            const vec values = x[vector_start(v, n_features) + (ulong)f * TILE_VECTORS];
            n_outside += ((values < bounds[f].x) | (values > bounds[f].y)) ? weight : (vec)0;
        }
    }
    if (sum_lanes(n_outside) > 0) atomic_or(found, 1);
}

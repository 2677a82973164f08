<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
// squares[row] = the squared distance q from the row to the centre of its label, or -1 if the row has no weight.
// partials[segment] = the sum of w q, and the largest of `squares`. The centres are stored row after row.
KERNEL void residuals(global const vec *restrict x, global const vec *restrict weights, uint first_segment, uint n_features,
                      global const real *restrict centres, global const int${width} *restrict labels,
                      global vec *restrict squares, global real2 *restrict partials) {
    local real2 found[GROUP];
    const uint id = get_local_id(0), segment = get_group_id(0);
    vec sum = 0, largest = -1;
    for (uint v = segment * SEGMENT_VECTORS + id; v < (segment + 1) * SEGMENT_VECTORS; v += GROUP) {
        global const vec *rows = x + vector_start(first_segment * SEGMENT_VECTORS + v, n_features);
        const int${width} first = max(labels[v], (int${width})0) * (int)n_features;
        vec q = 0;
        #pragma unroll 4
        for (uint f = 0; f < n_features; f++) {
            const vec d = rows[f * TILE_VECTORS] - (vec)(${", ".join(f"(centres + first.s{lane:x})[f]" for lane in range(width))});
            q += d * d;
        }
        const vec w = weights[first_segment * SEGMENT_VECTORS + v];
        squares[v] = q = w > 0 ? q : (vec)-1;
        sum += w * q;
        largest = GREATER(largest, q);
    }
    real2 own = (real2)(sum_lanes(sum), -1);
% for lane in range(width):
    own.s1 = GREATER(own.s1, largest.s${f"{lane:x}"});
% endfor
    found[id] = own;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (id > 0) return;
    for (uint other = 1; other < GROUP; other++) own = (real2)(own.s0 + found[other].s0, GREATER(own.s1, found[other].s1));
    partials[segment] = own;
}

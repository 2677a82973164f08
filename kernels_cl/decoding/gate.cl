<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
<%include file="/kernels_cl/decoding/columns.mako"/>
#pragma OPENCL FP_CONTRACT OFF
#define NO_COLUMN UINT_MAX
#define PLACE(a) place(columns + event, pitch, axes[a], ratios[a], n_knots, scales)

// An event's place on an axis: see Axis in clcluster/workflow/gating/events.py. `axis` is its column, a ratio's other
// column, and the start of its scale in `scales`, which begin with the linear values of the knots.
static inline real place(global const real *event, uint pitch, uint4 axis, real4 ratio, uint n_knots, global const real *scales) {
    real x = event[(ulong)axis.s0 * pitch];
    if (axis.s1 != NO_COLUMN) x = ratio.s0 * (x - ratio.s1) / (event[(ulong)axis.s1 * pitch] - ratio.s2);
    if (axis.s2 == NO_TABLE || x != x) return x;
    uint low = 0;
    for (uint step = 1u << (31 - clz(n_knots)); step > 0; step /= 2)
        if (low + step < n_knots && scales[low + step] <= x) low += step;
    const real below = scales[axis.s2 + low];
    if (x <= scales[low] || low + 1 == n_knots || isinf(below)) return below;
    return (scales[axis.s2 + low + 1] - below) / (scales[low + 1] - scales[low]) * (x - scales[low]) + below;
}

// inside[first + event] = whether the event lies in a shape of clcluster/workflow/gating/regions.py. `numbers` are:
//   box         each axis's low and high
//   polygon     each vertex's x and y
//   ellipsoid   the centre, and then the inverse of the covariance
//   margins     each axis's value from which an event is saturated
KERNEL void gate(global const real *restrict columns, uint pitch, uint n_events, uint n_axes, global const uint4 *restrict axes,
                 global const real4 *restrict ratios, uint n_knots, global const real *restrict scales, uint n_numbers,
                 global const real *restrict numbers, uint first, global uchar *restrict inside) {
    FOR_OWN_EVENTS(event) {
% if shape == "box":
        int holds = 1;
        for (uint a = 0; a < n_axes; a++) {
            const real x = PLACE(a);
            holds &= x >= numbers[2 * a] && x < numbers[2 * a + 1];
        }
% elif shape == "polygon":
        const real x = PLACE(0), y = PLACE(1);
        real x0 = numbers[n_numbers - 2], y0 = numbers[n_numbers - 1];
        int holds = 0, on_edge = 0;
        for (uint i = 0; i < n_numbers; i += 2) {
            const real x1 = numbers[i], y1 = numbers[i + 1];
            const real side = (x1 - x0) * (y - y0) - (y1 - y0) * (x - x0);  // positive to the left of the edge
            holds ^= ((y0 <= y) != (y1 <= y)) & (side * (y1 - y0) > 0);
            on_edge |= (side == 0) & ((x - x0) * (x - x1) + (y - y0) * (y - y1) <= 0);
            x0 = x1, y0 = y1;
        }
        holds |= on_edge;
% elif shape == "ellipsoid":
        real squared = 0;
        for (uint a = 0; a < n_axes; a++) {
            real product = 0;
            for (uint b = 0; b < n_axes; b++) product += numbers[(a + 1) * n_axes + b] * (PLACE(b) - numbers[b]);
            squared += (PLACE(a) - numbers[a]) * product;
        }
        const int holds = squared <= 1;
% else:
        int holds = 0;
        for (uint a = 0; a < n_axes; a++) holds |= PLACE(a) >= numbers[a];
% endif
        inside[first + event] = holds;
    }
}

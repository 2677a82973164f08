<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
<%namespace file="/kernels_cl/nearest/approx_argmin.mako" import="*"/>
${argmin_epilogue()}
#define PANEL ${panel}
// The approximate argmin of a CPU: a work-item takes a vector of rows, and PANEL centres at a time. The panels form at
// most 31 ranges. Below its sign, an ambiguous row's label has a bit for each range that can hold its nearest centre.
% if fp32_capacity:
// The rows and the origin are doubles. A row is centred, scaled and rounded to single precision, which scores it twice as
// fast; its label stands only if no rounding can have changed it.
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define COLUMN held[f]
% else:
#define COLUMN rows[f * TILE_VECTORS]
% endif
KERNEL void approx_argmin_cpu(${parameters("double" if fp32_capacity else "real")}, uint panels_per_range${", double scale" if fp32_capacity else ""}) {
    const uint v = get_global_id(0), set = get_group_id(1);
% if fp32_capacity:
    local vec held[${fp32_capacity}];
    global const double8 *rows = (global const double8 *)x + 2 * vector_start(first_segment * SEGMENT_VECTORS + v, n_features);
    for (uint f = 0; f < n_features; f++) {
        vstore8(convert_float8((rows[f] - origin[f]) * scale), 0, (local float *)(held + f));
        vstore8(convert_float8((rows[n_features + f] - origin[f]) * scale), 1, (local float *)(held + f));
    }
% else:
    global const vec *rows = x + vector_start(first_segment * SEGMENT_VECTORS + v, n_features);
% endif
    global const real *terms = panels + (ulong)set * n_panels * (n_features + 1) * PANEL;
    vec range_minima[31];
    uint n_ranges = 0;
    Argmin argmin;
    begin(&argmin);
    for (int p = 0; p < (int)n_panels; n_ranges++) {
        vec range_minimum = REAL_MAX;
        for (const int end = min(p + panels_per_range, n_panels); p < end; p++) {
            vec scores[PANEL];
            #pragma unroll
            for (uint m = 0; m < PANEL; m++) scores[m] = terms[m];
            terms += PANEL;
            #pragma unroll 4
            for (uint f = 0; f < n_features; f++, terms += PANEL) {
                const vec column = COLUMN;
                #pragma unroll
                for (uint m = 0; m < PANEL; m++) scores[m] += column * terms[m];
            }
            #pragma unroll
            for (int m = 0; m < PANEL; m += BLOCK) {
                const vec least = track(&argmin, scores + m, p * PANEL + m);
                range_minimum = LESSER(range_minimum, least);
            }
        }
        range_minima[n_ranges] = range_minimum;
    }
    finish(&argmin);
    const vec best = argmin.best;
% if fp32_capacity:
    vec square = 0;
    for (uint f = 0; f < n_features; f++) square += held[f] * held[f];
    real longest = 0;
    for (uint i = set * n_bounds; i < (set + 1) * n_bounds; i++) longest = fmax(longest, bounds[2 * i]);
    // A centre that is longer than the row and its distance together cannot win, so its errors do not count.
    const vec length = sqrt(square), distance = sqrt(GREATER(square + 2 * best, (vec)0));
    const vec relevant_length = LESSER(1.25f * (length + distance), (vec)longest) + 0x1p-40f;
    const vec worst = longest < 1e18f ? (n_features + 6) * REAL_EPSILON * relevant_length * (relevant_length + length) : (vec)INFINITY;
    const int${width} label = argmin.second - best > worst && length < 1e18f ? argmin.label : (ivec)-1;
% else:
${row_norms("COLUMN", "n_features", 4)}\
    const vec length = sqrt(square), worst = worst_error(bounds, n_bounds, set, length);
    const int${width} label = settled_label(&argmin, worst, centred, tolerance, typical);
% endif
    ivec candidates = -1;
    for (uint s = 0; s < n_ranges; s++) candidates ^= range_minima[s] - best > worst && length < 1e18f ? (ivec)(1 << s) : (ivec)0;
    labels[(ulong)set * get_global_size(0) + v] = label < 0 ? convert_int${width}(candidates) : label;
}

<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
<%namespace file="/kernels_cl/nearest/approx_argmin.mako" import="*"/>
// The approximate argmin of a CPU: a work-item takes a vector of rows, and ${panel} centres at a time. The panels form at
// most 31 ranges. Below its sign, an ambiguous row's label has a bit for each range that can hold its nearest centre.
% if fp32_capacity:
// The rows and the origin are doubles. A row is centred, scaled and rounded to single precision, which scores it twice as
// fast; its label stands only if no rounding can have changed it.
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define COLUMN held[f]
% else:
#define COLUMN rows[f * TILE_VECTORS]
% endif
KERNEL void approx_argmin_cpu(${parameters(f"int{width}", "double" if fp32_capacity else "real")}, uint panels_per_range${", double scale" if fp32_capacity else ""}) {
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
    global const real *terms = panels + (ulong)set * n_panels * (n_features + 1) * ${panel};
    vec range_minima[31];
    uint n_ranges = 0;
${begin("", block)}\
    for (int p = 0; p < (int)n_panels; n_ranges++) {
        vec range_minimum = REAL_MAX;
        for (const int end = min(p + panels_per_range, n_panels); p < end; p++) {
            vec ${", ".join(f"s{m} = terms[{m}]" for m in range(panel))};
            terms += ${panel};
            #pragma unroll 4
            for (uint f = 0; f < n_features; f++, terms += ${panel}) {
                const vec column = COLUMN;
% for m in range(panel):
                s${m} += column * terms[${m}];
% endfor
            }
% for first in range(0, panel, block):
${track("", [f"s{first + m}" for m in range(block)], f"p * {panel} + {first}", also="range_minimum")}\
% endfor
        }
        range_minima[n_ranges] = range_minimum;
    }
${finish("", range(block))}\
% if fp32_capacity:
    vec square = 0;
    for (uint f = 0; f < n_features; f++) square += held[f] * held[f];
    real longest = 0;
    for (uint i = set * n_bounds; i < (set + 1) * n_bounds; i++) longest = fmax(longest, bounds[2 * i]);
    // A centre that is longer than the row and its distance together cannot win, so its errors do not count.
    const vec length = sqrt(square), distance = sqrt(GREATER(square + 2 * best, (vec)0));
    const vec relevant_length = LESSER(1.25f * (length + distance), (vec)longest) + 0x1p-40f;
    const vec worst = longest < 1e18f ? (n_features + 6) * REAL_EPSILON * relevant_length * (relevant_length + length) : (vec)INFINITY;
    label = second - best > worst && length < 1e18f ? label : (ivec)-1;
% else:
${row_norms("COLUMN", "n_features", 4)}\
${read_bound()}\
${mark_ambiguous("", "sqrt(square)", "centred")}\
    const vec length = sqrt(square), worst = slope * length + margin;
% endif
    ivec candidates = -1;
    for (uint s = 0; s < n_ranges; s++) candidates ^= range_minima[s] - best > worst && length < 1e18f ? (ivec)(1 << s) : (ivec)0;
    labels[(ulong)set * get_global_size(0) + v] = convert_int${width}(label < 0 ? candidates : label);
}

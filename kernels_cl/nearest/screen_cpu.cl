<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
<%namespace file="/kernels_cl/nearest/screen.mako" import="*"/>
// The screen of a CPU: a work-item takes a vector of rows, and ${pack} centres at a time. The packs come in at most
// 31 stretches of `stretch`, and a row in doubt gets, below the sign, a bit for each stretch that can hold its winner.
% if room:
// The rows and the origin are doubles. A row is centred, scaled and rounded to single precision, which scores it twice as
// fast; its winner stands only if no rounding can have changed it.
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define COLUMN held[f]
% else:
#define COLUMN rows[f * TILE_VECTORS]
% endif
KERNEL void screen_cpu(${parameters(f"int{width}", "double" if room else "real")}, uint stretch${", double scale" if room else ""}) {
    const uint v = get_global_id(0), set = get_group_id(1);
% if room:
    local vec held[${room}];
    global const double8 *rows = (global const double8 *)x + 2 * vector_start(first_segment * SEGMENT_VECTORS + v, n_features);
    for (uint f = 0; f < n_features; f++) {
        vstore8(convert_float8((rows[f] - origin[f]) * scale), 0, (local float *)(held + f));
        vstore8(convert_float8((rows[n_features + f] - origin[f]) * scale), 1, (local float *)(held + f));
    }
% else:
    global const vec *rows = x + vector_start(first_segment * SEGMENT_VECTORS + v, n_features);
% endif
    global const real *terms = packs + (ulong)set * n_packs * (n_features + 1) * ${pack};
    vec leasts[31];
    uint n_stretches = 0;
${begin("", members)}\
    for (int p = 0; p < (int)n_packs; n_stretches++) {
        vec least_of_stretch = REAL_MAX;
        for (const int end = min(p + stretch, n_packs); p < end; p++) {
            vec ${", ".join(f"s{m} = terms[{m}]" for m in range(pack))};
            terms += ${pack};
            #pragma unroll 4
            for (uint f = 0; f < n_features; f++, terms += ${pack}) {
                const vec column = COLUMN;
% for m in range(pack):
                s${m} += column * terms[${m}];
% endfor
            }
% for first in range(0, pack, members):
${follow("", [f"s{first + m}" for m in range(members)], f"p * {pack} + {first}", also="least_of_stretch")}\
% endfor
        }
        leasts[n_stretches] = least_of_stretch;
    }
${finish("", range(members))}\
% if room:
    vec square = 0;
    for (uint f = 0; f < n_features; f++) square += held[f] * held[f];
    real longest = 0;
    for (uint i = set * n_bounds; i < (set + 1) * n_bounds; i++) longest = fmax(longest, bounds[2 * i]);
    // A centre that is longer than the row and its distance together cannot win, so its errors do not count.
    const vec length = sqrt(square), distance = sqrt(GREATER(square + 2 * best, (vec)0));
    const vec reach = LESSER(1.25f * (length + distance), (vec)longest) + 0x1p-40f;
    const vec worst = longest < 1e18f ? (n_features + 6) * REAL_EPSILON * reach * (reach + length) : (vec)INFINITY;
    label = second - best > worst && length < 1e18f ? label : (ivec)-1;
% else:
${measure_rows("COLUMN", "n_features", 4)}\
${read_bound()}\
${judge("", "sqrt(square)", "centred")}\
    const vec length = sqrt(square), worst = slope * length + margin;
% endif
    ivec doubt = -1;
    for (uint s = 0; s < n_stretches; s++) doubt ^= leasts[s] - best > worst && length < 1e18f ? (ivec)(1 << s) : (ivec)0;
    labels[(ulong)set * get_global_size(0) + v] = convert_int${width}(label < 0 ? doubt : label);
}

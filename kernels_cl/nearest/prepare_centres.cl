<%include file="/templates/real.mako"/>
% if form in ("fp16", "mma"):
<%include file="/templates/tile/layout.mako"/>
% endif
#define PANEL ${panel}
// The terms of each centre's score for the approximate argmin, and for each `span` centres, bounds on what rounding can
// do to the gap between two scores. With c' = c - origin, u = REAL_EPSILON / 2 and D features:
% if form == "euclidean":
// the score is c'.(c' / 2 + origin) - x.c', and is off by at most (D + 4) u |c'| (|x| + |c'| + 2 |origin|).
% elif form == "cosine":
// the score is -x.c / |c|, and is off by at most (2 D + 8) u |x|.
% elif form == "rounded":
// the score is |c'|^2 / 2 - x'.c', times scale^2, with x' and c' rounded from doubles. It is off by at most
// (D + 6) u |c'| (|x'| + |c'|). The CPU kernel works that out for each row, from the longest c', which is the first bound.
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
% elif form == "mma":
// the score is |c'|^2 / 2 - x'.c', and is off by at most (D + 64) u |c'|^2 + (${"D / 8" if unit.element == "tf32" else "D"} + 64) u |c'| |x'|.
% else:
// the score is |c'|^2 / 2 - x'.c', times scale^2. A term is split fp16, high and low, which holds 22 bits down to
// 2^-25; Hopper's tensor cores cut each product off at 25 bits. With B blocks of 16 features, it is off by at most
// R u |c'| ((11 B + 16) |x'| + (25 B + 4) |c'|), where R is the instruction's `roughness`.
% endif
// A panel of PANEL centres has their constants, and then their terms for `depth` features, which are 0 past the last.
<% given = "double" if form == "rounded" else "real" %>\
KERNEL void prepare_centres(global const ${given} *restrict centres, uint n_centres, uint n_features,
                            global const ${given} *restrict origin, ${given} scale, uint n_padded, uint span,
                            uint depth, uint panel_size, global real *restrict panels, global real *restrict bounds) {
    local real lengths[GROUP];
    const uint set = get_group_id(1), end = min((uint)(get_group_id(0) + 1) * span, n_padded);
    real longest = 0;
    for (uint k = get_group_id(0) * span + get_local_id(0); k < end; k += GROUP) {
        global const ${given} *c = centres + ((ulong)set * n_centres + min(k, n_centres - 1)) * n_features;
        global real *constants = panels + ((ulong)set * (n_padded / PANEL) + k / PANEL) * panel_size;
        real square = 0, constant_term = 0;
% if form in ("fp16", "mma"):
        for (uint f = 0; f < n_features; f++) {
            const real offset = (c[f] - origin[f])${" * scale" if form == "fp16" else ""};
            square += offset * offset;
        }
        constant_term = square / 2;
        // The work-items of a tile's centres share out its lanes' fragments.
        const uint n_tiles = PANEL / COLUMNS, tile = k % PANEL / COLUMNS, n_steps = depth / DEPTH;
        for (uint step = 0; step < n_steps; step++)
            for (uint lane = k % COLUMNS; lane < SUBGROUP; lane += COLUMNS) {
                real values[OWN_TERMS];
                #pragma unroll
                for (uint e = 0; e < OWN_TERMS; e++) {
                    const uint other = min(k - k % PANEL + column_in_block(tile, term_column(lane, e), n_tiles), n_centres - 1);
                    const uint f = step * DEPTH + term_depth(lane, e);
                    values[e] = f < n_features ? origin[f] - centres[((ulong)set * n_centres + other) * n_features + f] : 0;
% if form == "fp16":
                    values[e] = clamp(values[e] * scale, -60000.0f, 60000.0f);
                }
                ((global SplitTerms *)(constants + PANEL))[(tile * n_steps + step) * SUBGROUP + lane] = split_terms(values);
% else:
                }
                ((global Terms *)(constants + PANEL))[(step * n_tiles + tile) * SUBGROUP + lane] = to_terms(values);
% endif
            }
% else:
        global real *terms = constants + k % PANEL;
        for (uint f = n_features; f < depth; f++) terms[(f + 1) * PANEL] = 0;
% if form == "cosine":
        for (uint f = 0; f < n_features; f++) square += c[f] * c[f];
        const real factor = square > 0 ? -1 / sqrt(square) : 0;
        for (uint f = 0; f < n_features; f++) terms[(f + 1) * PANEL] = c[f] * factor;
% elif form == "rounded":
        for (uint f = 0; f < n_features; f++) {
            const real offset = (c[f] - origin[f]) * scale;
            terms[(f + 1) * PANEL] = -offset;
            square += offset * offset;
        }
        constant_term = square / 2;
% else:
        for (uint f = 0; f < n_features; f++) {
            const real offset = c[f] - origin[f];
            terms[(f + 1) * PANEL] = -offset;
            constant_term += offset * (offset / 2 + origin[f]);
            square += offset * offset;
        }
% endif
% endif
        constants[k % PANEL] = k < n_centres ? constant_term : REAL_MAX / 2;
        longest = fmax(longest, sqrt(square));
    }
    lengths[get_local_id(0)] = longest;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) > 0) return;

    for (uint i = 1; i < GROUP; i++) longest = fmax(longest, lengths[i]);
    const real n = n_features, underflow = 4 * (n + 1) * REAL_MIN;
% if form == "euclidean":
    real square = 0;
    for (uint f = 0; f < n_features; f++) square += origin[f] * origin[f];
    const real slope = (n + 4) * REAL_EPSILON * longest, margin = slope * (longest + 2 * sqrt(square));
% elif form == "cosine":
    const real slope = (2 * n + 8) * REAL_EPSILON, margin = 0;
% elif form == "rounded":
    const real slope = longest, margin = 0;
% elif form == "mma":
    const real slope = (n${" / 8" if unit.element == "tf32" else ""} + 64) * REAL_EPSILON * longest, margin = (n + 64) * REAL_EPSILON * longest * longest;
% else:
    const real blocks = ceil(n / 16), subnormal = 0x1p-23f * sqrt(n), epsilon = ${unit.roughness} * REAL_EPSILON;
    const real slope = (11 * blocks + 16) * epsilon * longest + subnormal;
    const real margin = longest < 60000 ? ((25 * blocks + 4) * epsilon * longest + subnormal) * longest : INFINITY;
% endif
    global real *bound = bounds + 2 * (set * get_num_groups(0) + get_group_id(0));
    bound[0] = slope;
    bound[1] = margin + underflow;
}

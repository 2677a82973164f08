<%include file="/templates/real.mako"/>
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
// the score is |c'|^2 / 2 - x'.c', and is off by at most (D + 64) u |c'|^2 + (${"D / 8" if real == "float" else "D"} + 64) u |c'| |x'|.
% else:
// the score is |c'|^2 / 2 - x'.c', times scale^2. A term is split fp16, high and low, which holds 22 bits down to
// 2^-25; tensor cores cut each product off at 25 bits. With B blocks of 16 features, it is off by at most
// u |c'| ((11 B + 16) |x'| + (25 B + 4) |c'|).
% endif
<% given = "double" if form == "rounded" else "real" %>\
KERNEL void prepare_centres(global const ${given} *restrict centres, uint n_centres, uint n_features,
                            global const ${given} *restrict origin, ${given} scale, uint n_padded, uint span,
                            global real *restrict panels, global real *restrict bounds) {
    local real lengths[GROUP];
    const uint set = get_group_id(1), end = min((uint)(get_group_id(0) + 1) * span, n_padded);
    real longest = 0;
    for (uint k = get_group_id(0) * span + get_local_id(0); k < end; k += GROUP) {
        global const ${given} *c = centres + ((ulong)set * n_centres + min(k, n_centres - 1)) * n_features;
        const ulong place = (ulong)set * n_padded + k;
        real square = 0, constant_term = 0;
% if form == "fp16":
        // Eight centres have their constants, and then a fragment of b for each 16 features: see templates/mma.mako.
        const uint n_blocks = (n_features + 15) / 16;
        global real *fragments = panels + place / 8 * (8 + 128 * n_blocks), *terms = fragments + k % 8;
        for (uint f = 0; f < 16 * n_blocks; f++) {
            const real offset = f < n_features ? (c[f] - origin[f]) * scale : 0;
            const real term = clamp(-offset, -60000.0f, 60000.0f), high = as_float((as_uint(term) + 0x1000u) & 0xffffe000u);
            global half *fragment = (global half *)(fragments + 8 + f / 16 * 128 + k % 8 * 16 + f % 16 / 4 * 4);
            vstore_half(high, f % 4, fragment);
            vstore_half(term - high, 4 + f % 4, fragment);
            square += offset * offset;
        }
        constant_term = square / 2;
% elif form == "mma":
        // A panel has its constants, and then fragments of b for each 8 features: see templates/mma.mako.
        const uint n_padded_features = (n_features + 7) / 8 * 8;
        global real *first = panels + place / ${panel} * ${panel} * (n_padded_features + 1), *terms = first + k % ${panel};
        #pragma unroll 8
        for (uint f = 0; f < n_padded_features; f++) {
            const real offset = f < n_features ? c[f] - origin[f] : 0;
            first[(1 + f / 8 * 8) * ${panel} + k % ${panel} * 8 + f % 4 * 2 + f % 8 / 4] = -offset;
            square += offset * offset;
        }
        constant_term = square / 2;
% else:
        global real *terms = panels + place / ${panel} * (n_features + 1) * ${panel} + k % ${panel};
% if form == "cosine":
        for (uint f = 0; f < n_features; f++) square += c[f] * c[f];
        const real factor = square > 0 ? -1 / sqrt(square) : 0;
        for (uint f = 0; f < n_features; f++) terms[(f + 1) * ${panel}] = c[f] * factor;
% elif form == "rounded":
        for (uint f = 0; f < n_features; f++) {
            const real offset = (c[f] - origin[f]) * scale;
            terms[(f + 1) * ${panel}] = -offset;
            square += offset * offset;
        }
        constant_term = square / 2;
% else:
        for (uint f = 0; f < n_features; f++) {
            const real offset = c[f] - origin[f];
            terms[(f + 1) * ${panel}] = -offset;
            constant_term += offset * (offset / 2 + origin[f]);
            square += offset * offset;
        }
% endif
% endif
        terms[0] = k < n_centres ? constant_term : REAL_MAX / 2;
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
    const real slope = (n${" / 8" if real == "float" else ""} + 64) * REAL_EPSILON * longest, margin = (n + 64) * REAL_EPSILON * longest * longest;
% else:
    const real blocks = ceil(n / 16), subnormal = 0x1p-23f * sqrt(n);
    const real slope = (11 * blocks + 16) * REAL_EPSILON * longest + subnormal;
    const real margin = longest < 60000 ? ((25 * blocks + 4) * REAL_EPSILON * longest + subnormal) * longest : INFINITY;
% endif
    global real *bound = bounds + 2 * (set * get_num_groups(0) + get_group_id(0));
    bound[0] = slope;
    bound[1] = margin + underflow;
}

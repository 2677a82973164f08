<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
<%include file="/templates/tile/layout.mako"/>
<%namespace file="/templates/tile/streamed.mako" name="streamed"/>
<%namespace file="/kernels_cl/nearest/approx_argmin.mako" import="*"/>
<% n_tiles = panel // unit.columns %>\
${argmin_epilogue()}
#define STRIPS (4 / WIDTH)
#define PANEL ${panel}
#define LANE_COLUMNS (PANEL / PARTNERS)
#define FEATURE min(step * DEPTH + FIRST_K + j, n_features - 1)  // the terms are 0 past the last

// The approximate argmin on matrix units at full precision, for Euclidean distance. A lane has four rows.
KERNEL void approx_argmin_mma(${parameters()}) {
    DECLARE_EXCHANGE
    const uint v = (get_global_id(0) / SUBGROUP * ROW_LANES + ROW_LANE) * STRIPS, set = get_group_id(1);
    const uint n_steps = (n_features + DEPTH - 1) / DEPTH;
    global const vec *rows = x + vector_start(first_segment * SEGMENT_VECTORS + v, n_features);
    global const Terms *terms = (global const Terms *)(panels + (ulong)set * n_panels * PANEL * (n_steps * DEPTH + 1)) + LANE;
    Argmin argmins[STRIPS];
    #pragma unroll
    for (uint strip = 0; strip < STRIPS; strip++) begin(argmins + strip);
    for (uint p = 0; p < n_panels; p++) {
        vec sums[${n_tiles}][STRIPS][OWN_COLUMNS];
        global const real2 *constants = (global const real2 *)(terms - LANE) + PARTNER * LANE_COLUMNS / 2;
        #pragma unroll
        for (uint i = 0; i < STRIPS * LANE_COLUMNS; i++) {
            const uint strip = i % STRIPS, m = i / STRIPS;
            sums[m / OWN_COLUMNS][strip][m % OWN_COLUMNS] = m % 2 ? constants[m / 2].s1 : constants[m / 2].s0;
        }
        terms += PANEL / OWN_TERMS;
<%streamed:add_steps sums="sums" terms="terms" n_steps="n_steps" n_tiles="${n_tiles}" column="rows + FEATURE * TILE_VECTORS" origin="origin[FEATURE]"/>\
        #pragma unroll
        for (uint i = 0; i < STRIPS * LANE_COLUMNS; i += BLOCK) {
            const uint strip = i / LANE_COLUMNS, first = i % LANE_COLUMNS;
            vec scores[BLOCK];
            #pragma unroll
            for (uint m = 0; m < BLOCK; m++) scores[m] = sums[(first + m) / OWN_COLUMNS][strip][(first + m) % OWN_COLUMNS];
            track(argmins + strip, scores, p * PANEL + PARTNER * LANE_COLUMNS + first);
        }
    }

    vec squares[STRIPS] = {0};
    #pragma unroll 4
    for (uint f = PARTNER; f < n_features; f += PARTNERS)
        for (uint strip = 0; strip < STRIPS; strip++) {
            const vec d = rows[f * TILE_VECTORS + strip] - origin[f];
            squares[strip] += d * d;
        }
    UNROLL_PRODUCTS
    for (uint strip = 0; strip < STRIPS; strip++) {
        vec square = squares[strip];
        FOR_PARTNERS(bit, PARTNERS) square += from_partner(square, bit);
        finish(argmins + strip);
${merge_partners("argmins[strip]")}\
        const int${width} label = settled_label(argmins + strip, worst_error(bounds, n_bounds, set, sqrt(square)), square, tolerance, typical);
        if (PARTNER == 0) labels[(ulong)set * (get_global_size(0) / PARTNERS * STRIPS) + v + strip] = label;
    }
}

<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
<%include file="/templates/tile/layout.mako"/>
<%namespace file="/templates/tile/held.mako" name="held"/>
<%namespace file="/kernels_cl/nearest/approx_argmin.mako" import="*"/>
${argmin_epilogue()}
#define STEPS ${n_steps}
#define PANEL ${panel}
#define TILES (PANEL / COLUMNS)
#define LANE_COLUMNS (PANEL / PARTNERS)
#define PANEL_SIZE (PANEL + TILES * STEPS * SUBGROUP * (uint)sizeof(SplitTerms) / 4)

// The approximate argmin on matrix units, for Euclidean distance in single precision. A lane keeps its rows in
// registers, centred and scaled, as split fp16, and uses them for `sets_per_group` sets.
KERNEL void approx_argmin_fp16(${parameters()}, float scale, uint n_sets, uint sets_per_group) {
    DECLARE_EXCHANGE
    const uint v = get_global_id(0) / SUBGROUP * ROW_LANES + ROW_LANE;
    global const vec *rows = x + vector_start(first_segment * SEGMENT_VECTORS + v, n_features);
<%held:hold_rows>\
            value = (rows[min(f, n_features - 1) * TILE_VECTORS] - origin[min(f, n_features - 1)]) * (f < n_features ? scale : 0);
</%held:hold_rows>\
    const vec length = square < 60000.0f * 60000.0f ? sqrt(square) : (vec)INFINITY;  // fp16 has overflowed

    const uint last_set = min((uint)(get_group_id(1) + 1) * sets_per_group, n_sets);
    for (uint set = get_group_id(1) * sets_per_group; set < last_set; set++) {
        Argmin argmin;
        begin(&argmin);
        global const float *constants = panels + (ulong)set * n_panels * PANEL_SIZE;
        #pragma unroll 1
        for (int p = 0; p < (int)n_panels; p++, constants += PANEL_SIZE) {
            vec scores[TILES][OWN_COLUMNS];
            float own[LANE_COLUMNS];
            #pragma unroll
            for (uint m = 0; m < LANE_COLUMNS; m += 4) vstore4(*(global const float4 *)(constants + PARTNER * LANE_COLUMNS + m), 0, own + m);
            #pragma unroll
            for (uint m = 0; m < LANE_COLUMNS; m++) scores[m / OWN_COLUMNS][m % OWN_COLUMNS] = own[m];
${held.multiply_held("scores", "(global const SplitTerms *)(constants + PANEL)", "TILES")}\
            #pragma unroll
            for (uint m = 0; m < LANE_COLUMNS; m += BLOCK) track(&argmin, (const vec *)scores + m, p * PANEL + PARTNER * LANE_COLUMNS + m);
        }
        finish(&argmin);
${merge_partners("argmin")}\
        const int4 label = settled_label(&argmin, worst_error(bounds, n_bounds, set, length), length * length, tolerance, typical);
        if (PARTNER == 0) labels[(ulong)set * (get_global_size(0) / PARTNERS) + v] = label;
    }
}

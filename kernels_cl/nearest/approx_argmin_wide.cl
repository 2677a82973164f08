<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
<%include file="/templates/tile/layout.mako"/>
<%namespace file="/templates/tile/staged.mako" name="staged"/>
<%namespace file="/kernels_cl/nearest/approx_argmin.mako" import="*"/>
${staged.define_tiling()}
${argmin_epilogue()}
// The approximate argmin of a GPU for many features, in plain arithmetic.
KERNEL void approx_argmin_wide(${parameters()}, uint panel_size) {
    local Slab slab;
    local vec bests[GROUP], seconds[GROUP];
    local ivec best_labels[GROUP];
    const uint id = get_local_id(0), set = get_group_id(1), first_vector = get_group_id(0) * GROUP_VECTORS;
    const uint v = first_vector + STAGED_VECTOR;
    global const vec *rows = x + vector_start(first_segment * SEGMENT_VECTORS + v, n_features);
    panels += (ulong)set * n_panels * panel_size;
    Argmin argmins[STRIPS];
    #pragma unroll
    for (uint strip = 0; strip < STRIPS; strip++) begin(argmins + strip);

<%staged:staged_product n_features="n_features" terms="panels + (ulong)p * panel_size + PANEL" first_panel="0" end_panel="n_panels">
<%def name="begin()">\
        global const real *constants = panels + (ulong)p * panel_size + FIRST_LANE_COLUMN;
        #pragma unroll
        for (uint i = 0; i < STRIPS * LANE_COLUMNS; i++)
            sums[i / LANE_COLUMNS][i / OWN_COLUMNS % COLUMN_TILES][i % OWN_COLUMNS] = constants[i % LANE_COLUMNS];
</%def>
<%def name="finish()">\
        #pragma unroll
        for (uint i = 0; i < STRIPS * LANE_COLUMNS; i += BLOCK) {
            const uint strip = i / LANE_COLUMNS, m = i % LANE_COLUMNS;
            track(argmins + strip, (const vec *)sums[strip] + m, p * PANEL + FIRST_LANE_COLUMN + m);
        }
</%def>
</%staged:staged_product>

    // Each strip's results are merged by the work-items that staged its rows.
    Argmin merged;
    begin(&merged);
    #pragma unroll
    for (uint strip = 0; strip < STRIPS; strip++) {
        finish(argmins + strip);
        barrier(CLK_LOCAL_MEM_FENCE);
        bests[id] = argmins[strip].best;
        seconds[id] = argmins[strip].second;
        best_labels[id] = argmins[strip].label;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (id / DOWN == strip)
            for (uint i = id % DOWN; i < GROUP; i += DOWN) merge(&merged, bests[i], seconds[i], best_labels[i]);
    }
    if (id >= GROUP_VECTORS) return;
${row_norms("rows[f * TILE_VECTORS]", "n_features", 16)}\
    const vec worst = worst_error(bounds, n_bounds, set, sqrt(square));
    labels[(ulong)set * get_num_groups(0) * GROUP_VECTORS + v] = settled_label(&merged, worst, centred, tolerance, typical);
}

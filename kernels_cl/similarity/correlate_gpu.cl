<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
<%include file="/templates/tile/layout.mako"/>
<%include file="/kernels_cl/similarity/correlate.mako"/>
<%namespace file="/kernels_cl/similarity/squares.mako" import="*"/>
<%namespace file="/templates/tile/staged.mako" name="staged"/>
${staged.define_tiling()}
${define_stores()}
// The correlations of a block of pairs, in plain arithmetic. The block's columns are the tile product's rows, so that
// neighbouring work-items write neighbouring scores.
KERNEL void correlate_gpu(global const real *restrict row_tiles, uint n_rows, global const vec *restrict column_tiles,
                          uint n_columns, uint depth, ${block_parameters()}) {
    local Slab slab;
    const uint first_vector = get_group_id(0) * GROUP_VECTORS, panel = get_group_id(1), first_row = panel * PANEL;
    if (diagonal && (first_vector + GROUP_VECTORS) * WIDTH <= first_row) return;
    global const vec *rows = column_tiles + vector_start(first_vector + STAGED_VECTOR, depth);
    vec totals[LANE_COLUMNS] = {0};
    for (uint done = 0; done < depth; done += RUN, rows += RUN * TILE_VECTORS) {
        const uint n_taken = min((uint)RUN, depth - done);
<%staged:staged_product n_features="n_taken" terms="row_tiles + ((ulong)p * depth + done) * PANEL" first_panel="panel" end_panel="panel + 1">
<%def name="begin()">\
        #pragma unroll
        for (uint m = 0; m < LANE_COLUMNS; m++) sums[0][m / OWN_COLUMNS][m % OWN_COLUMNS] = 0;
</%def>
<%def name="finish()">\
        #pragma unroll
        for (uint m = 0; m < LANE_COLUMNS; m++) totals[m] += sums[0][m / OWN_COLUMNS][m % OWN_COLUMNS];
</%def>
</%staged:staged_product>
    }
    #pragma unroll
    for (uint first = 0; first < LANE_COLUMNS; first += WIDTH) {
        const uint top = first_row + FIRST_LANE_COLUMN + first, left = (first_vector + STRIP_VECTOR(0)) * WIDTH;
        if (top >= n_rows || left >= n_columns || (diagonal && left < top)) continue;
        vec square[WIDTH];
        #pragma unroll
        for (uint row = 0; row < WIDTH; row++) square[row] = as_score(totals[first + row], undefined);
${store_square()}\
    }
}

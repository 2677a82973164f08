<%include file="/templates/real.mako"/>
<%include file="/kernels_cl/similarity/correlate.mako"/>
<%namespace file="/kernels_cl/similarity/squares.mako" import="*"/>
${define_stores()}
// The correlations of a block of pairs. A work-item takes ${down} x ${across} squares, and of each square as many rows at
// once as leave their sums in registers.
KERNEL void correlate_cpu(global const real *restrict row_tiles, uint n_rows, global const vec *restrict column_tiles,
                          uint n_columns, uint depth, ${block_parameters()}) {
    for (uint position = 0; position < ${down * across}; position++) {
        const uint top = (get_group_id(1) * ${down} + position / ${across}) * WIDTH;
        const uint left = (get_group_id(0) * ${across} + position % ${across}) * WIDTH;
        if (top >= n_rows || left >= n_columns || (diagonal && left < top)) continue;
        global const real *rows = row_tiles + (ulong)top * depth;
        global const vec *columns = column_tiles + (ulong)(left / WIDTH) * depth;
        vec square[WIDTH] = {0};
        for (uint done = 0; done < depth; done += RUN)
            for (uint first = 0; first < WIDTH; first += ${at_once}) {
                vec sums[${at_once}] = {0};
                for (ulong s = done; s < min(done + RUN, depth); s++) {
                    #pragma unroll
                    for (uint row = 0; row < ${at_once}; row++) sums[row] += columns[s] * rows[s * WIDTH + first + row];
                }
                #pragma unroll
                for (uint row = 0; row < ${at_once}; row++) square[first + row] += sums[row];
            }
        for (uint row = 0; row < WIDTH; row++) square[row] = as_score(square[row], undefined);
${store_square()}\
    }
}

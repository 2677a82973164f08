<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
// Copies n_rows of a block into a layer (see layer.mako), less `shift` and times `scale`. Row i is the block's row
// first + i, or order[first + i]. It takes index first_index + i in a run of batches, which begins at row first_target;
// a batch is padded with zeros to a multiple of `multiple` rows. Column flips[i] becomes 1 - x. `order` and `flips` may
// be null.
// On a GPU, four neighbouring work-items share a row, so that both reads and writes fill whole sectors of memory.
#define ITEMS_PER_ROW ${4 if gpu else 1}
KERNEL void stage(global const real *restrict x, uint first, global const uint *order, uint n_rows, uint n_units,
                  uint pitch, uint columns_per_group, global const real *shift, global const real *scale,
                  global const uint *flips, uint first_index, uint batch, uint multiple, uint first_target,
                  global real *restrict layer) {
    const uint i = get_global_id(0) / ITEMS_PER_ROW;
    if (i >= n_rows) return;
    global const real *from = x + row_start(order ? order[first + i] : first + i, n_units);
    const uint index = first_index + i, within = index % batch, flipped = flips ? flips[i] : pitch;
    const uint row = first_target + index / batch * ((batch + multiple - 1) / multiple * multiple) + within;
    const uint n_zeros = i == n_rows - 1 || within == batch - 1 ? multiple - 1 - within % multiple : 0;
    const uint begin = get_group_id(1) * columns_per_group, end = min(begin + columns_per_group, pitch);
    #pragma unroll ${4 if gpu else 1}
    for (uint f = begin + get_global_id(0) % ITEMS_PER_ROW * 4; f < end; f += 4 * ITEMS_PER_ROW) {
        real4 four = 0;
% for j in range(4):
        four.s${j} = f + ${j} < n_units ? (from[(ulong)(f + ${j}) * TILE] - shift[f + ${j}]) * scale[f + ${j}]
                                       : f + ${j} == n_units;
        if (f + ${j} == flipped) four.s${j} = 1 - four.s${j};
% endfor
        global real4 *to = (global real4 *)(layer + (ulong)row * pitch + f);
        *to = four;
        for (uint below = 1; below <= n_zeros; below++) to[(ulong)below * (pitch / 4)] = 0;
    }
}

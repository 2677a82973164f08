## One tile of a matrix product: the sum over k < depth of a(first_m + m, k) b(first_n + n, k), for m < TILE_M and
## n < TILE_N. The kernel has a, a_pitch, n_m, b, b_pitch, n_n, depth, first_m and first_n. An operand is stored
## `along_k`, as x[i * pitch + k], or else as x[k * pitch + i]. Pitches and n_n are multiples of 16; so is n_m unless a
## is along k, and so is depth on a GPU. Sums beyond n_m or n_n mean nothing.
## Every work-item must pass through it. It leaves COPIES parts of the tile, row by row, in the local array `sums`.
<%def name="multiply(a_along_k, b_along_k)">\
<%include file="/kernels_cl/rbm/product/${tiling.method}.mako" args="a_along_k=a_along_k, b_along_k=b_along_k"/>
</%def>

## Goes before the kernel.
<%def name="helpers()">\
% if tensor_cores:
<%include file="/templates/mma.mako"/>
% endif
</%def>

## Declares the tile's size, and which tile is this work-group's.
<%def name="choose_tile()">\
#define TILE_M ${tiling.rows}
#define TILE_N ${tiling.columns}
#define VECS_EACH ((TILE_M * TILE_N / WIDTH + GROUP - 1) / GROUP)
    const uint tiles_across = (n_n + TILE_N - 1) / TILE_N;
    const uint first_m = TILE_NUMBER / tiles_across * TILE_M;
    const uint first_n = TILE_NUMBER % tiles_across * TILE_N;
</%def>

## Shares out the tile's vecs in the rows below `end`. The body has row m, and the columns from n on.
<%def name="each_vec(end, unrolled=False)">\
    ${"#pragma unroll" if unrolled else "#pragma unroll 1"}
    for (uint turn = 0; turn < VECS_EACH; turn++) {
        const uint e = turn * GROUP + get_local_id(0);
        const uint m = first_m + e / (TILE_N / WIDTH), n = first_n + e % (TILE_N / WIDTH) * WIDTH;
        if (e >= TILE_M * TILE_N / WIDTH || m >= ${end} || n >= n_n) continue;
${caller.body()}\
    }
</%def>

## In the body of `each_vec`, for m < n_m: declares `sum`, the product there.
<%def name="sum()">\
vec sum = 0;
        for (uint copy = 0; copy < COPIES && depth > 0; copy++) sum += ((TILE_SPACE vec *)sums)[copy * (TILE_M * TILE_N / WIDTH) + e];\
</%def>

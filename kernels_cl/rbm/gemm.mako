## One tile of a GEMM: the sum over k < depth of a(first_m + m, k) b(first_n + n, k), for m < TILE_M and n < TILE_N.
## The kernel declares a, a_pitch, n_m, b, b_pitch, n_n, depth, first_m and first_n. An operand is stored `along_k`, as
## x[i * pitch + k], or else as x[k * pitch + i]. Pitches and n_n are multiples of 16; so is n_m unless a is along k,
## and so is depth on a GPU. Sums beyond n_m or n_n mean nothing.
## Every work-item must run this. It leaves N_PARTIALS partial sums of the tile: SUM_AT(partial, m, n / WIDTH) is a vec.
<%def name="main_loop(a_along_k, b_along_k)">\
<%include file="/kernels_cl/rbm/gemm/${tiling.method}.mako" args="a_along_k=a_along_k, b_along_k=b_along_k"/>
</%def>

## Goes before the kernel.
<%def name="helpers()">\
% if gpu:
<%include file="/templates/tile/layout.mako"/>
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

## Runs the body for each vec of the tile in the rows below `end`. The body has row m, and the columns from n on.
<%def name="epilogue(end, unrolled=False)">\
    ${"#pragma unroll" if unrolled else "#pragma unroll 1"}
    for (uint iter = 0; iter < VECS_EACH; iter++) {
        const uint e = iter * GROUP + get_local_id(0);
        const uint m = first_m + e / (TILE_N / WIDTH), n = first_n + e % (TILE_N / WIDTH) * WIDTH;
        if (e >= TILE_M * TILE_N / WIDTH || m >= ${end} || n >= n_n) continue;
${caller.body()}\
    }
</%def>

## In an epilogue, for m < n_m: declares `sum`, the product there.
<%def name="sum()">\
vec sum = 0;
        for (uint partial = 0; partial < N_PARTIALS && depth > 0; partial++) sum += SUM_AT(partial, e / (TILE_N / WIDTH), e % (TILE_N / WIDTH));\
</%def>

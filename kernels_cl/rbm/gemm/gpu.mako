## The GEMM on any GPU. DEPTH values of k at a time are staged in local memory, while the next are prefetched into
## registers. The work-group is split into slices that divide k (sliced-K); a work-item accumulates blocks of 4 x 4.
<%page args="a_along_k, b_along_k"/>\
<%
    down, across = tiling.rows // tiling.block_rows, tiling.columns // tiling.block_columns
    while down * across > group_size:
        down, across = (down // 2, across) if down >= across else (down, across // 2)
    slices = group_size // (down * across)
    n_partials = tiling.n_partials(slices, real_bytes, local_memory)
    operands = [("a", "m", tiling.rows, a_along_k), ("b", "n", tiling.columns, b_along_k)]
    staged = tiling.depth * (tiling.rows + tiling.columns + 8) // 4
%>\
## Which four values of an operand are number e of a stage. Along k, the order avoids bank conflicts.
<%def name="element(size, along_k)">\
% if along_k:
const uint i = e / 2 % ${size}, k = e % 2 * 4 + e / ${2 * size} * 8;\
% else:
const uint i = e % ${size // 4} * 4, k = e / ${size // 4};\
% endif
</%def>\
<%def name="fetch(first_k)">\
% for x, index, size, along_k in operands:
        #pragma unroll
        for (uint iter = 0; iter < ${x.upper()}_LOADS; iter++) {
            const uint e = iter * GROUP + get_local_id(0);
            ${element(size, along_k)}
            ${x}_next[iter] = 0;
            if (k < DEPTH && ${first_k} + k < depth)
%   if along_k:
                ${x}_next[iter] = *(global const real4 *)(${x} + (ulong)min(first_${index} + i, n_${index} - 1) * ${x}_pitch + ${first_k} + k);
%   else:
                ${x}_next[iter] = *(global const real4 *)(${x} + (ulong)(${first_k} + k) * ${x}_pitch + min(first_${index} + i, n_${index} - 4));
%   endif
        }
% endfor
</%def>\
#define DEPTH ${tiling.depth}
#define DOWN ${down}
#define ACROSS ${across}
#define SLICES ${slices}
#define N_PARTIALS ${n_partials}
#define A_BLOCKS (TILE_M / 4 / DOWN)
#define B_BLOCKS (TILE_N / 4 / ACROSS)
#define A_PITCH (TILE_M / 4 + 1)
#define B_PITCH (TILE_N / 4 + 1)
#define A_LOADS ((DEPTH * TILE_M / 4 + GROUP - 1) / GROUP)
#define B_LOADS ((DEPTH * TILE_N / 4 + GROUP - 1) / GROUP)
    local real4 sums[${max(staged, n_partials * tiling.rows * tiling.columns // 4)}];
    local real4 *a_stage = sums, *b_stage = sums + DEPTH * A_PITCH;
    const uint x = get_local_id(0) % ACROSS, y = get_local_id(0) / ACROSS % DOWN, slice = get_local_id(0) / (ACROSS * DOWN);
    real4 a_next[A_LOADS], b_next[B_LOADS], acc[4 * A_BLOCKS][B_BLOCKS];
    #pragma unroll
    for (uint e = 0; e < 4 * A_BLOCKS * B_BLOCKS; e++) acc[e / B_BLOCKS][e % B_BLOCKS] = 0;
${fetch("0")}\
    for (uint first_k = 0; first_k < depth; first_k += DEPTH) {
% for x, index, size, along_k in operands:
        #pragma unroll
        for (uint iter = 0; iter < ${x.upper()}_LOADS; iter++) {
            const uint e = iter * GROUP + get_local_id(0);
            ${element(size, along_k)}
            if (k < DEPTH) {
%   if along_k:
%     for j in range(4):
                ((local real *)${x}_stage)[(k + ${j}) * 4 * ${x.upper()}_PITCH + i] = ${x}_next[iter].s${j};
%     endfor
%   else:
                ${x}_stage[k * ${x.upper()}_PITCH + i / 4] = ${x}_next[iter];
%   endif
            }
        }
% endfor
        barrier(CLK_LOCAL_MEM_FENCE);
${fetch("first_k + DEPTH")}\
        #pragma unroll
        for (uint iter = 0; iter < DEPTH / SLICES; iter++) {
            const uint k = iter * SLICES + slice;
            #pragma unroll
            for (uint e = 0; e < A_BLOCKS * B_BLOCKS; e++) {
                const uint i = e / B_BLOCKS, j = e % B_BLOCKS;
                const real4 left = a_stage[k * A_PITCH + i * DOWN + y], right = b_stage[k * B_PITCH + j * ACROSS + x];
% for r in range(4):
                acc[4 * i + ${r}][j] += left.s${r} * right;
% endfor
            }
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    for (uint iter = 0; iter < SLICES / N_PARTIALS; iter++) {
        if (slice / N_PARTIALS == iter) {
            #pragma unroll
            for (uint e = 0; e < 4 * A_BLOCKS * B_BLOCKS; e++) {
                const uint i = e / B_BLOCKS, j = e % B_BLOCKS, m = (i / 4 * DOWN + y) * 4 + i % 4;
                local real4 *to = sums + (slice % N_PARTIALS * TILE_M + m) * (TILE_N / 4) + j * ACROSS + x;
                *to = iter ? *to + acc[i][j] : acc[i][j];
            }
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }

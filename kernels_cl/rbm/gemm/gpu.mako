## The GEMM on any GPU: see block.mako. A slab of SLAB values of k at a time is copied to local memory, in the order in
## which each operand is stored, while the next slab is fetched into registers.
<%page args="a_along_k, b_along_k"/>\
<%namespace name="block" file="/kernels_cl/rbm/gemm/block.mako"/>\
<% operands = [("a", "A", "m", a_along_k), ("b", "B", "n", b_along_k)] %>\
## Runs the body for each vec that this work-item copies of a slab of x. It begins at index i and at k.
<%def name="each_copied(X, along_k)">\
        #pragma unroll
        for (uint turn = 0; turn < TURNS(${X}_SIZE); turn++) {
            const uint e = turn * GROUP + id;
% if along_k:
            const uint i = e / (SLAB / WIDTH), k = e % (SLAB / WIDTH) * WIDTH;
% else:
            const uint k = e / (${X}_SIZE / WIDTH), i = e % (${X}_SIZE / WIDTH) * WIDTH;
% endif
${caller.body()}\
        }
</%def>\
<%def name="fetch(first_k)">\
% for x, X, index, along_k in operands:
<%call expr="each_copied(X, along_k)">\
            (void)i;
            ${x}_next[turn] = IS_COPIED(${X}_SIZE) && ${first_k} + k < depth ? *(global const vec *)${x}_from[turn] : (vec)0;
            ${x}_from[turn] += ${"SLAB" if along_k else f"SLAB * (ulong){x}_pitch"};
</%call>\
% endfor
</%def>\
${block.declare()}\
#define SLAB ${tiling.depth}
#define TURNS(size) ((size * SLAB / WIDTH + GROUP - 1) / GROUP)
#define IS_COPIED(size) ((turn + 1) * GROUP * WIDTH <= size * SLAB || e * WIDTH < size * SLAB)
#define A_SIZE TILE_M
#define B_SIZE TILE_N
// Where a slab has place j of a run, at k. Along k, runs are a vec apart, which keeps them in different banks.
% for x, X, index, along_k in operands:
% if along_k:
#define ${X}_AT(run, j, k) ((run) * (${X}_RUN * SLAB + WIDTH) + (j) * SLAB + (k))
#define ${X}_VECS (${X}_SIZE * SLAB / WIDTH + ${X}_SIZE / ${X}_RUN)
% else:
#define ${X}_AT(run, j, k) ((k) * ${X}_SIZE + (run) * ${X}_RUN + (j))
#define ${X}_VECS (${X}_SIZE * SLAB / WIDTH)
% endif
% endfor
#define SUM_VECS (N_PARTIALS * TILE_M * TILE_N / WIDTH)
#define SUM_AT(partial, m, v) sums[((partial) * TILE_M + (m)) * (TILE_N / WIDTH) + (v)]
    local vec sums[SUM_VECS > A_VECS + B_VECS ? SUM_VECS : A_VECS + B_VECS];  // it holds the slabs first
    local real *a_slab = (local real *)sums, *b_slab = (local real *)(sums + A_VECS);
% for x, X, index, along_k in operands:
    vec ${x}_next[TURNS(${X}_SIZE)];
    global const real *${x}_from[TURNS(${X}_SIZE)];
<%call expr="each_copied(X, along_k)">\
%   if along_k:
            ${x}_from[turn] = ${x} + (ulong)min(first_${index} + i, n_${index} - 1) * ${x}_pitch + k;
%   else:
            ${x}_from[turn] = ${x} + (ulong)k * ${x}_pitch + min(first_${index} + i, n_${index} - WIDTH);
%   endif
</%call>\
% endfor
${fetch("0")}\
    for (uint first_k = 0; first_k < depth; first_k += SLAB) {
% for x, X, index, along_k in operands:
<%call expr="each_copied(X, along_k)">\
            if (IS_COPIED(${X}_SIZE)) *(local vec *)(${x}_slab + ${X}_AT(i / ${X}_RUN, i % ${X}_RUN, k)) = ${x}_next[turn];
</%call>\
% endfor
        if (first_k + SLAB < depth) {
${fetch("first_k + SLAB")}\
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        #pragma unroll
        for (uint turn = 0; turn < SLAB / 4 / SLICES; turn++) {
            const uint own_k = 4 * (turn * SLICES + slice % SLICES);
            real a_own[4][A_HELD], b_own[4][B_HELD];
% for x, X, index, along_k in operands:
${block.read(f"{x}_own", x, along_k, "local", f"{x}_slab + {X}_AT(run, j, own_k + k)")}\
% endfor
${block.fragments("a_own", "b_own")}\
${block.multiply("acc", "0", "TILES")}\
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
${block.store_sums()}\

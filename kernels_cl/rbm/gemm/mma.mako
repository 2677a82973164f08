## The GEMM on matrix units: see block.mako. A subgroup takes 16 values of k at a time, four to each partner. It loads
## them from global memory straight into registers, while it multiplies the ones before.
<%page args="a_along_k, b_along_k"/>\
<%namespace name="block" file="/kernels_cl/rbm/gemm/block.mako"/>\
<%def name="fetch(first_k)">\
        {
            const uint own_k = min(${first_k} + 16 * slice, last_k) + FIRST_K / OWN_DEPTH * 4;
% for x, i, along_k in (("a", "m", a_along_k), ("b", "n", b_along_k)):
<% index = f"first_{i} + run * {x.upper()}_RUN + j" %>\
%   if along_k:
${block.read(f"{x}_next", x, True, "global", f"{x} + (ulong)min({index}, n_{i} - 1) * {x}_pitch + own_k + k")}\
%   else:
${block.read(f"{x}_next", x, False, "global", f"{x} + (ulong)own_k * {x}_pitch + min({index}, n_{i} - {x.upper()}_RUN) + k * {x}_pitch")}\
%   endif
% endfor
        }
</%def>\
${block.declare()}\
// Partners have the same n. Each row's vecs are shuffled so that they do not store to the same bank.
#define SUM_AT(partial, m, v) sums[((partial) * TILE_M + (m)) * (TILE_N / WIDTH) + ((v) ^ (m) / A_RUN % 8)]
    local vec sums[N_PARTIALS * TILE_M * TILE_N / WIDTH];
    const uint last_k = max(depth, 16u) - 16;
    real a_next[4][A_HELD], b_next[4][B_HELD];
${fetch("0")}\
    for (uint first_k = 0; first_k < depth; first_k += 16 * SLICES) {
        const real in_range = first_k + 16 * slice < depth;  // past the end, a slice repeats its last values
% if unit.element == "tf32":
${block.fragments("a_next", "b_next")}\
${fetch("first_k + 16 * SLICES")}\
        // Tensor cores round towards zero, so their sums are kept short and added up outside them.
#define AT_ONCE (TILES < 4 ? TILES : 4)
        UNROLL_PRODUCTS
        for (uint first = 0; first < TILES; first += AT_ONCE) {
            vec short_sums[AT_ONCE][STRIPS][OWN_COLUMNS] = {{{0}}};
${block.multiply("short_sums", "first", "AT_ONCE")}\
            #pragma unroll
            for (uint e = 0; e < AT_ONCE * STRIPS * OWN_COLUMNS; e++) {
                const uint j = e % OWN_COLUMNS, strip = e / OWN_COLUMNS % STRIPS, tile = e / OWN_COLUMNS / STRIPS;
                acc[first + tile][strip][j] += in_range * short_sums[tile][strip][j];
            }
        }
% else:
        #pragma unroll
        for (uint e = 0; e < 4 * B_HELD; e++) b_next[e % 4][e / 4] *= in_range;
${block.fragments("a_next", "b_next")}\
${fetch("first_k + 16 * SLICES")}\
${block.multiply("acc", "0", "TILES")}\
% endif
    }
${block.store_sums()}\

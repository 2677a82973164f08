<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
<%include file="/templates/mma.mako"/>
<%namespace file="/kernels_cl/nearest/approx_argmin.mako" import="*"/>
<%
    n_tiles = 2
    pair = {"vector": "float2", "whole": "int2"}
    tiles, fragments = range(n_tiles), range(2)
    unrolled = "#pragma unroll" if tensor_cores == "ptx" else "#pragma unroll 1"
    both = lambda name, bit: f"(float2)(shuffle_xor({name}.s0, {bit}), shuffle_xor({name}.s1, {bit}))"
%>\
#define BLOCKS ${n_blocks}
#define TILES ${n_tiles}
#define FRAGMENT_SIZE (8 + 128 * BLOCKS)  // the floats of eight centres; a panel has 16
// The approximate argmin on tensor cores, for Euclidean distance in single precision. A warp keeps TILES tiles of 16 rows
// in registers, centred and scaled, as split fp16: a high and a low term. Lane 4 g + t has two rows of each tile.
KERNEL void approx_argmin_fp16(${parameters("int2")}, float scale, uint n_sets, uint sets_per_group) {
    DECLARE_EXCHANGE
    const uint lane = get_local_id(0) % 32, t = lane % 4, first_row = get_global_id(0) / 4 * 2 * TILES;
    global const float *rows = (global const float *)x + row_start(first_segment * SEGMENT + first_row, n_features);
    uint4 highs[BLOCKS][TILES], lows[BLOCKS][TILES];
    float2 ${", ".join(f"norm{m} = 0" for m in tiles)};
% for b in range(n_blocks):
    {
% for j in range(4):
        const uint f${j} = min(${16 * b + j} + 4 * t, n_features - 1);
        const float${2 * n_tiles} column${j} = (*(global const float${2 * n_tiles} *)(rows + f${j} * TILE) - origin[f${j}])
            * (${16 * b + j} + 4 * t < n_features ? scale : 0);
% endfor
% for m in tiles:
<% two = f".s{2 * m}{2 * m + 1}" %>\
        norm${m} += ${" + ".join(f"column{j}{two} * column{j}{two}" for j in range(4))};
% for register in range(4):
<% first, row = register // 2 * 2, f".s{2 * m + register % 2}" %>\
        {
            const uint2 split = split_fp16(column${first}${row}, column${first + 1}${row});
            highs[${b}][${m}].s${register} = split.s0;
            lows[${b}][${m}].s${register} = split.s1;
        }
% endfor
% endfor
    }
% endfor
% for m in tiles:
    norm${m} += ${both(f"norm{m}", 1)};
    norm${m} = sqrt(norm${m} + ${both(f"norm{m}", 2)});
    norm${m} = norm${m} < 60000 ? norm${m} : (float2)INFINITY;  // fp16 has overflowed
% endfor

    const uint last_set = min((uint)(get_group_id(1) + 1) * sets_per_group, n_sets);
    for (uint set = get_group_id(1) * sets_per_group; set < last_set; set++) {
% for m in tiles:
${begin(m, 4, **pair)}\
% endfor
        global const float *terms = panels + (ulong)set * n_panels * 2 * FRAGMENT_SIZE;
        #pragma unroll 1
        for (int p = 0; p < (int)n_panels; p++, terms += 2 * FRAGMENT_SIZE) {
            float4 scores[2][TILES];
            uint4 b[2][BLOCKS];
            #pragma unroll
            for (uint e = 0; e < 2; e++) {
                for (uint m = 0; m < TILES; m++) scores[e][m] = ((global const float2 *)(terms + e * FRAGMENT_SIZE))[t].s0101;
                for (uint k = 0; k < BLOCKS; k++) b[e][k] = ((global const uint4 *)(terms + e * FRAGMENT_SIZE + 8 + 128 * k))[lane];
            }
            // The two small products come first, while the sums are small too.
            ${unrolled}
            for (uint i = 0; i < 3 * BLOCKS * 2 * TILES; i++) {
                const uint m = i % TILES, e = i / TILES % 2, k = i / TILES / 2 % BLOCKS, product = i / TILES / 2 / BLOCKS;
                const uint4 a = product == 0 ? lows[k][m] : highs[k][m];
                scores[e][m] = mma_fp16(a, product == 1 ? b[e][k].hi : b[e][k].lo, scores[e][m]);
            }
% for m in tiles:
${track(m, [f"scores[{e}][{m}].{part}" for e in fragments for part in ("even", "odd")], f"p * 16 + 2 * (int)t", **pair)}\
% endfor
        }
${read_bound()}\
% for m in tiles:
${finish(m, [8 * e + j for e in fragments for j in range(2)], **pair)}\
        ${unrolled}
        for (uint bit = 1; bit <= 2; bit *= 2) {
            const float2 bits = as_float2(label${m} | 0x40000000);  // no denormal, which could be flushed
${merge(m, both(f"best{m}", "bit"), both(f"second{m}", "bit"), f"as_int2({both('bits', 'bit')}) & 0x3fffffff", **pair)}\
        }
${mark_ambiguous(m, f"norm{m}", f"norm{m} * norm{m}", **pair)}\
        if (t == ${m}) labels[((ulong)set * get_global_size(0) / 4 * 2 * TILES + first_row) / 2 + ${m}] = label${m};
% endfor
    }
}

<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
<%include file="/templates/tensor.mako"/>
<%namespace file="/templates/screen.mako" import="*"/>
<%
    pair = {"vector": "float2", "whole": "int2"}
    tiles, eights = range(n_tiles), range(pack // 8)
    both = lambda name, bit: f"(float2)(swap({name}.s0, {bit}), swap({name}.s1, {bit}))"
%>\
#define BLOCKS ${n_blocks}
#define TILES ${n_tiles}
// The twin of screen.cl on tensor cores, for Euclidean distance in single precision. A warp keeps TILES tiles of
// 16 rows in registers, centred and scaled, as high and low halves. Work-item 4 g + t has two rows of each tile.
KERNEL void screen_tensor(global const float *restrict x, uint first_segment, uint n_features,
                          global const float *restrict origin, float scale, global const float *restrict packs,
                          uint n_packs, global const float *restrict bounds, uint n_bounds,
                          uint n_sets, uint sets_per_group, global int2 *restrict labels) {
    DECLARE_EXCHANGE
    const uint lane = get_local_id(0) % 32, t = lane % 4, first_row = get_global_id(0) / 4 * 2 * TILES;
    global const float *rows = x + row_start(first_segment * SEGMENT + first_row, n_features);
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
            const uint2 halves = split_halves(column${first}${row}, column${first + 1}${row});
            highs[${b}][${m}].s${register} = halves.s0;
            lows[${b}][${m}].s${register} = halves.s1;
        }
% endfor
% endfor
    }
% endfor
% for m in tiles:
    norm${m} += ${both(f"norm{m}", 1)};
    norm${m} = sqrt(norm${m} + ${both(f"norm{m}", 2)});
    norm${m} = norm${m} < 60000 ? norm${m} : (float2)INFINITY;  // a half has overflowed
% endfor

    const uint last_set = min((uint)(get_group_id(1) + 1) * sets_per_group, n_sets);
    for (uint set = get_group_id(1) * sets_per_group; set < last_set; set++) {
% for m in tiles:
${begin(m, pack // 4, **pair)}\
% endfor
        global const float *terms = packs + (ulong)set * n_packs * ${pack // 8} * (8 + 128 * BLOCKS);
        #pragma unroll ${unroll}
        for (int p = 0; p < (int)n_packs; p++, terms += ${pack // 8} * (8 + 128 * BLOCKS)) {
% for e in eights:
            const float2 constants${e} = ((global const float2 *)(terms + ${e} * (8 + 128 * BLOCKS)))[t];
            float4 ${", ".join(f"s{e}_{m} = constants{e}.s0101" for m in tiles)};
% endfor
% for b in range(n_blocks):
% for e in eights:
            const uint4 b${b}_${e} = ((global const uint4 *)(terms + ${e} * (8 + 128 * BLOCKS) + ${8 + 128 * b}))[lane];
% endfor
% for a, part in [("lows", "lo"), ("highs", "hi"), ("highs", "lo")]:
% for e in eights:
% for m in tiles:
            s${e}_${m} = multiply_add_halves(${a}[${b}][${m}], b${b}_${e}.${part}, s${e}_${m});
% endfor
% endfor
% endfor
% endfor
% for m in tiles:
${follow(m, [f"s{e}_{m}.{part}" for e in eights for part in ("even", "odd")], f"p * {pack} + 2 * (int)t", **pair)}\
% endfor
        }
${read_bound("set")}\
% for m in tiles:
${finish(m, [8 * e + j for e in eights for j in range(2)], **pair)}\
% for bit in (1, 2):
        {
            const float2 bits = as_float2(label${m} | 0x40000000);  // no denormal, which could be flushed
${merge(m, both(f"best{m}", bit), both(f"second{m}", bit), f"as_int2({both('bits', bit)}) & 0x3fffffff", **pair)}\
        }
% endfor
        if (t == ${m})
            labels[((ulong)set * get_global_size(0) / 4 * 2 * TILES + first_row) / 2 + ${m}] =
                second${m} - best${m} > slope * norm${m} + margin ? label${m} : (int2)-1;
% endfor
    }
}

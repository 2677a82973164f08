<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
<%namespace file="/kernels_cl/nearest/screen.mako" import="*"/>
<%
    items = min(32, group_size)
    slices = group_size // items
    own_rows, own_terms = range(slab // slices), range(slab * pack // 4 // items)
%>\
#define ITEMS ${items}
#define SLICES ${slices}
#define SLAB ${slab}
// The screen of a GPU for many features. ITEMS work-items take a vector of rows each, and SLICES such sets share
// those rows and take a pack of ${pack} centres each. SLAB features of both are in local memory while the next are fetched.
<%def name="fetch(first_pack, first_feature)">\
            {
                const uint p = min(${first_pack} + slice, n_packs - 1), f = ${first_feature};
                global const real4 *source = sets_packs + ((ulong)p * (n_features + 1) + 1) * ${pack // 4};
% for i in own_rows:
                next_column${i} = f + ${i * slices} + slice < n_features ? rows[(f + ${i * slices} + slice) * TILE_VECTORS] : (vec)0;
% endfor
% for i in own_terms:
                next_terms${i} = source[min(f * ${pack // 4} + ${i * items} + item, n_features * ${pack // 4} - 1)];
% endfor
            }
</%def>
KERNEL void screen_wide(${parameters(f"int{width}")}) {
    local vec columns[SLAB][ITEMS], bests[GROUP], seconds[GROUP];
    local real4 staged[SLICES][SLAB * ${pack // 4}];
    local ivec winners[GROUP];
    const uint id = get_local_id(0), item = id % ITEMS, slice = id / ITEMS;
    const uint v = get_group_id(0) * ITEMS + item, set = get_group_id(1);
    global const vec *rows = x + vector_start(first_segment * SEGMENT_VECTORS + v, n_features);
    global const real4 *sets_packs = (global const real4 *)packs + (ulong)set * n_packs * (n_features + 1) * ${pack // 4};
    vec ${", ".join(f"next_column{i}" for i in own_rows)};
    real4 ${", ".join(f"next_terms{i}" for i in own_terms)};
${fetch("0", "0")}\
${begin("", members)}\
    for (uint first_pack = 0; first_pack < n_packs; first_pack += SLICES) {
        global const real4 *constants = sets_packs + (ulong)min(first_pack + slice, n_packs - 1) * (n_features + 1) * ${pack // 4};
        vec ${", ".join(f"s{m} = constants[{m // 4}].s{m % 4}" for m in range(pack))};
        for (uint next = SLAB; next < n_features + SLAB; next += SLAB) {
            barrier(CLK_LOCAL_MEM_FENCE);
% for i in own_rows:
            columns[${i * slices} + slice][item] = next_column${i};
% endfor
% for i in own_terms:
            staged[slice][${i * items} + item] = next_terms${i};
% endfor
            barrier(CLK_LOCAL_MEM_FENCE);
${fetch("first_pack + (next < n_features ? 0 : SLICES)", "next < n_features ? next : 0")}\
            #pragma unroll
            for (uint f = 0; f < SLAB; f++) {
% for m in range(pack):
                s${m} += columns[f][item] * staged[slice][f * ${pack // 4} + ${m // 4}].s${m % 4};
% endfor
            }
        }
        if (first_pack + slice < n_packs) {
% for first in range(0, pack, members):
${follow("", [f"s{first + m}" for m in range(members)], f"(int)(first_pack + slice) * {pack} + {first}")}\
% endfor
        }
    }
${finish("", range(members))}\
    bests[id] = best;
    seconds[id] = second;
    winners[id] = label;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (slice > 0) return;
    for (uint i = id + ITEMS; i < GROUP; i += ITEMS)
${merge("", "bests[i]", "seconds[i]", "winners[i]")}\
${conclude("rows[f * TILE_VECTORS]", "n_features", "get_num_groups(0) * ITEMS", 16)}\
}

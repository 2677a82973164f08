<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
<%namespace file="/kernels_cl/nearest/approx_argmin.mako" import="*"/>
<%
    items = min(32, group_size)
    slices = group_size // items
    own_rows, own_terms = range(slab // slices), range(slab * panel // 4 // items)
%>\
#define ITEMS ${items}
#define SLICES ${slices}
#define SLAB ${slab}
// The approximate argmin of a GPU for many features: a tiled GEMM. A slice of ITEMS work-items takes a vector of rows
// each. SLICES slices share those rows, and take a panel of ${panel} centres each. SLAB features of both are in local
// memory while the next are fetched.
<%def name="fetch(first_panel, first_feature)">\
            {
                const uint p = min(${first_panel} + slice, n_panels - 1), f = ${first_feature};
                global const real4 *source = set_panels + ((ulong)p * (n_features + 1) + 1) * ${panel // 4};
% for i in own_rows:
                next_column${i} = f + ${i * slices} + slice < n_features ? rows[(f + ${i * slices} + slice) * TILE_VECTORS] : (vec)0;
% endfor
% for i in own_terms:
                next_terms${i} = source[min(f * ${panel // 4} + ${i * items} + item, n_features * ${panel // 4} - 1)];
% endfor
            }
</%def>
KERNEL void approx_argmin_wide(${parameters(f"int{width}")}) {
    local vec columns[SLAB][ITEMS], bests[GROUP], seconds[GROUP];
    local real4 staged[SLICES][SLAB * ${panel // 4}];
    local ivec best_labels[GROUP];
    const uint id = get_local_id(0), item = id % ITEMS, slice = id / ITEMS;
    const uint v = get_group_id(0) * ITEMS + item, set = get_group_id(1);
    global const vec *rows = x + vector_start(first_segment * SEGMENT_VECTORS + v, n_features);
    global const real4 *set_panels = (global const real4 *)panels + (ulong)set * n_panels * (n_features + 1) * ${panel // 4};
    vec ${", ".join(f"next_column{i}" for i in own_rows)};
    real4 ${", ".join(f"next_terms{i}" for i in own_terms)};
${fetch("0", "0")}\
${begin("", block)}\
    for (uint first_panel = 0; first_panel < n_panels; first_panel += SLICES) {
        global const real4 *constants = set_panels + (ulong)min(first_panel + slice, n_panels - 1) * (n_features + 1) * ${panel // 4};
        vec ${", ".join(f"s{m} = constants[{m // 4}].s{m % 4}" for m in range(panel))};
        for (uint next = SLAB; next < n_features + SLAB; next += SLAB) {
            barrier(CLK_LOCAL_MEM_FENCE);
% for i in own_rows:
            columns[${i * slices} + slice][item] = next_column${i};
% endfor
% for i in own_terms:
            staged[slice][${i * items} + item] = next_terms${i};
% endfor
            barrier(CLK_LOCAL_MEM_FENCE);
${fetch("first_panel + (next < n_features ? 0 : SLICES)", "next < n_features ? next : 0")}\
            #pragma unroll
            for (uint f = 0; f < SLAB; f++) {
% for m in range(panel):
                s${m} += columns[f][item] * staged[slice][f * ${panel // 4} + ${m // 4}].s${m % 4};
% endfor
            }
        }
        if (first_panel + slice < n_panels) {
% for first in range(0, panel, block):
${track("", [f"s{first + m}" for m in range(block)], f"(int)(first_panel + slice) * {panel} + {first}")}\
% endfor
        }
    }
${finish("", range(block))}\
    bests[id] = best;
    seconds[id] = second;
    best_labels[id] = label;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (slice > 0) return;
    for (uint i = id + ITEMS; i < GROUP; i += ITEMS)
${merge("", "bests[i]", "seconds[i]", "best_labels[i]")}\
${store_labels("rows[f * TILE_VECTORS]", "n_features", "get_num_groups(0) * ITEMS", 16)}\
}

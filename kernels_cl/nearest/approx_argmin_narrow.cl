<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
<%namespace file="/kernels_cl/nearest/approx_argmin.mako" import="*"/>
#define FEATURES ${n_features}
#define PANEL_SIZE ${(n_features + 1) * panel // 4}  // in real4s
#define STAGED ${staged}
// The approximate argmin of a GPU for few features: a work-item keeps a vector of rows in registers, while panels of ${panel}
// centres pass through local memory, STAGED at a time.
KERNEL void approx_argmin_narrow(${parameters(f"int{width}")}) {
    local real4 staged[STAGED * PANEL_SIZE];
    const uint v = get_global_id(0), set = get_group_id(1);
    global const vec *rows = x + vector_start(first_segment * SEGMENT_VECTORS + v, FEATURES);
    vec held[FEATURES];
    #pragma unroll
    for (uint f = 0; f < FEATURES; f++) held[f] = rows[f * TILE_VECTORS];
${begin("", block)}\
    for (uint first = 0; first < n_panels; first += STAGED) {
        const uint count = min((uint)STAGED, n_panels - first);
        global const real4 *source = (global const real4 *)panels + ((ulong)set * n_panels + first) * PANEL_SIZE;
        barrier(CLK_LOCAL_MEM_FENCE);
        #pragma unroll 4
        for (uint i = get_local_id(0); i < count * PANEL_SIZE; i += GROUP) staged[i] = source[i];
        barrier(CLK_LOCAL_MEM_FENCE);
        #pragma unroll 1
        for (uint p = 0; p < count; p++) {
            local const real4 *terms = staged + p * PANEL_SIZE;
            vec ${", ".join(f"s{m} = terms[{m // 4}].s{m % 4}" for m in range(panel))};
            #pragma unroll
            for (uint f = 0; f < FEATURES; f++) {
% for m in range(panel):
                s${m} += held[f] * terms[(f + 1) * ${panel // 4} + ${m // 4}].s${m % 4};
% endfor
            }
% for first in range(0, panel, block):
${track("", [f"s{first + m}" for m in range(block)], f"(int)(first + p) * {panel} + {first}")}\
% endfor
        }
    }
${finish("", range(block))}\
${store_labels("held[f]", "FEATURES", "get_global_size(0)")}\
}

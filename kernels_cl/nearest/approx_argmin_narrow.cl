<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
<%namespace file="/kernels_cl/nearest/approx_argmin.mako" import="*"/>
${argmin_epilogue()}
#define FEATURES ${n_features}
#define PANEL ${panel}
#define PANEL_SIZE ((FEATURES + 1) * PANEL / 4)  // in real4s
#define STAGED ${staged}

// The approximate argmin of a GPU for few features: a work-item keeps a vector of rows in registers, while panels of
// centres pass through local memory, STAGED at a time.
KERNEL void approx_argmin_narrow(${parameters()}) {
    local real4 staged[STAGED * PANEL_SIZE];
    const uint v = get_global_id(0), set = get_group_id(1);
    global const vec *rows = x + vector_start(first_segment * SEGMENT_VECTORS + v, FEATURES);
    vec held[FEATURES];
    #pragma unroll
    for (uint f = 0; f < FEATURES; f++) held[f] = rows[f * TILE_VECTORS];
    Argmin argmin;
    begin(&argmin);
    for (uint first = 0; first < n_panels; first += STAGED) {
        const uint count = min((uint)STAGED, n_panels - first);
        global const real4 *source = (global const real4 *)panels + ((ulong)set * n_panels + first) * PANEL_SIZE;
        barrier(CLK_LOCAL_MEM_FENCE);
        #pragma unroll 4
        for (uint i = get_local_id(0); i < count * PANEL_SIZE; i += GROUP) staged[i] = source[i];
        barrier(CLK_LOCAL_MEM_FENCE);
        #pragma unroll 1
        for (uint p = 0; p < count; p++) {
            vec scores[PANEL];
            #pragma unroll
            for (uint i = 0; i < PANEL_SIZE; i++) {
                const uint m = 4 * i % PANEL, f = 4 * i / PANEL;  // the constants come before the first feature
                const real4 four = staged[p * PANEL_SIZE + i];
                const real terms[4] = {four.s0, four.s1, four.s2, four.s3};
                #pragma unroll
                for (uint j = 0; j < 4; j++) scores[m + j] = f == 0 ? (vec)terms[j] : held[max(f, 1u) - 1] * terms[j] + scores[m + j];
            }
            #pragma unroll
            for (int m = 0; m < PANEL; m += BLOCK) track(&argmin, scores + m, (first + p) * PANEL + m);
        }
    }
    finish(&argmin);
${row_norms("held[f]", "FEATURES")}\
    const vec worst = worst_error(bounds, n_bounds, set, sqrt(square));
    labels[(ulong)set * get_global_size(0) + v] = settled_label(&argmin, worst, centred, tolerance, typical);
}

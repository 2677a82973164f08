<%include file="/templates/real.mako"/>
<%include file="/templates/tile/layout.mako"/>
<%include file="/kernels_cl/mixture/expanded_panel.mako"/>
<%namespace file="/templates/reduce.mako" import="group_sum"/>
#define MEMBERS ${layout.members}

// m / deviation
static inline real offset_of(global const real *packs, global const real *origin, uint k, uint f) {
    return (pack_term(packs, k, f, MEAN) - origin[f]) * pack_term(packs, k, f, INVERSE) - pack_term(packs, k, f, BIAS);
}

// Repacks diagonal packs for e_step_expanded.cl. Work-group k takes component k, and a share of the terms of its tile.
KERNEL void pack_expanded(global const real *restrict packs, uint n_packs, global const real *restrict origin,
                          global Panel *restrict panels) {
    local real sums[GROUP];
    const uint k = get_group_id(0), last = n_packs * MEMBERS - 1, tile = k % PANEL / COLUMNS;
    global Panel *panel = panels + k / PANEL;
    for (uint i = k % COLUMNS * GROUP + get_local_id(0); i < STEPS * SUBGROUP; i += COLUMNS * GROUP) {
        const uint lane = i % SUBGROUP, step = i / SUBGROUP;
        real values[OWN_TERMS];
        #pragma unroll
        for (uint e = 0; e < OWN_TERMS; e++) {
            const uint other = min(k - k % PANEL + column_in_block(tile, term_column(lane, e), TILES), last);
            const uint f = FEATURE(step, term_depth(lane, e));
            values[e] = 0;
            if (f < D) {
                const real inverse = pack_term(packs, other, f, INVERSE);
                values[e] = inverse * (IS_SQUARE(step, term_depth(lane, e)) ? inverse : -2 * offset_of(packs, origin, other, f));
            }
        }
        panel->terms[step][tile][lane] = to_terms(values);
    }
    real sum = 0;
    for (uint f = get_local_id(0); f < D; f += GROUP) {
        const real offset = offset_of(packs, origin, min(k, last), f);
        sum += offset * offset;
    }
${group_sum("sums", "sum")}\
    if (get_local_id(0) == 0) {
        panel->constants[k % PANEL] = k <= last ? packs[(ulong)(k / MEMBERS) * ${layout.size} + k % MEMBERS] : -REAL_MAX / 2;
        panel->offsets[k % PANEL] = sums[0];
    }
}

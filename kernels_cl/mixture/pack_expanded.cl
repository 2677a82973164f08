<%include file="/templates/real.mako"/>
#define D ${layout.n_features}
#define BLOCKS ${-(-layout.n_features // 4)}
#define PANEL ${panel}
// Repacks diagonal packs for e_step_expanded.cl. With d = x - origin, m = mean - origin and p = 1 / variance, a
// squared distance is the sum of p m^2 - 2 p m d + p d^2. Work-group k takes component k. A panel of components
// holds their constants, their sums of p m^2, and then the factors of d and d^2, for four features at a time.
KERNEL void pack_expanded(global const real *restrict packs, uint n_packs, global const real *restrict origin,
                          global real *restrict panels) {
    local real sums[GROUP];
    const uint k = get_group_id(0), n = min(k / ${layout.members}, n_packs - 1);
    global const real *pack = packs + (ulong)n * ${layout.size} + k % ${layout.members};
    global real *panel = panels + (ulong)(k / PANEL) * PANEL * (2 + 8 * BLOCKS);
    real sum = 0;
    for (uint f = get_local_id(0); f < 4 * BLOCKS; f += GROUP) {
        real inverse = 0, offset = 0;
        if (f < D) {
            global const real *term = pack + ${layout.head} + f * ${3 * layout.members};
            inverse = term[0];
            offset = (term[${2 * layout.members}] - origin[f]) * inverse - term[${layout.members}];
        }
        global real *factors = panel + 2 * PANEL + f / 4 * 8 * PANEL + k % PANEL * 8 + f % 4 * 2;
        factors[0] = -2 * offset * inverse;
        factors[1] = inverse * inverse;
        sum += offset * offset;
    }
<%namespace file="/templates/reduce.mako" import="group_sum"/>\
${group_sum("sums", "sum")}\
    if (get_local_id(0) == 0) {
        panel[k % PANEL] = k / ${layout.members} < n_packs ? pack[0] : -REAL_MAX / 2;
        panel[PANEL + k % PANEL] = sums[0];
    }
}

<%include file="/templates/real.mako"/>
<%include file="/templates/exp.mako"/>
<%namespace file="/kernels_cl/som/update.mako" import="*"/>
// The batch update: with n[v] the weight of the rows whose BMU is v, and m[v] their mean,
//     codebooks[u] = m[a] + sum over v of h(u, v) n[v] (m[v] - m[a]) / sum over v of h(u, v) n[v].
// A unit without weight keeps its vector. h is the neighbourhood function.
// The anchor a is the heaviest unit, which keeps single precision far from the origin.
// Neither it nor the order of the sums depends on u, so units with the same weights get the same bits, and tie.
// `means` holds unit_means.cl's results. A work-item takes a vector of units u, ${block} of their
// features, and every `slices`th v among the `n_visited` that begin `lead` units before its own lattice row.
% if custom_distances:
// positions[v][u] is the squared distance from u to v.
#define SQUARED_DISTANCE(v) positions[(ulong)(v) * n_vectors + vector]
% else:
// positions holds every unit's x, and then every unit's row. Squared distances are exact.
#define SQUARED_DISTANCE(v) squared_distance(own_x - xs[v], own_y - xs[n_vectors * WIDTH + (v)], x_period, y_period, row_step)

static inline vec squared_distance(vec dx, vec dy, real x_period, real y_period, real squared_row_step) {
    dx = GREATER(dx, -dx);
    dy = GREATER(dy, -dy);
    dx = LESSER(dx, x_period - dx);
    dy = LESSER(dy, y_period - dy);
    return dx * dx + squared_row_step * dy * dy;
}
% endif

<%def name="combine(value, expression)">\
% if group_size > 1:
    shared[id] = ${value};
    barrier(CLK_LOCAL_MEM_FENCE);
    ${value} = shared[id - slice];
    for (uint i = 1; i < slices; i++) ${value} = ${expression.format(value, "shared[id - slice + i]")};
    barrier(CLK_LOCAL_MEM_FENCE);
% endif
</%def>
<%def name="visit()">\
    for (uint i = slice; i + (i < n_wrapped ? 0 : gap) < end; i += slices) {
        const uint v = i + (i < n_wrapped ? 0 : gap);
        global const real4 *record = means + (ulong)v * ${pitch // 4};
        const real n = record[0].s0;
        if (!(n > 0)) continue;
        const vec d2 = SQUARED_DISTANCE(v);
</%def>
<%
    h = {
        # Relative to the nearest unit's, so that weights vanish at the same distance in either precision.
        "gaussian": "exp_negative_vec((nearest - d2) * decay)",
        "cut_gaussian": "(d2 <= squared_radius ? exp_negative_vec(-d2 * decay) : (vec)0)",
        "bubble": "(d2 <= squared_radius ? (vec)1 : (vec)0)",
        "epanechnikov": "(d2 < squared_radius ? (squared_radius - d2) * (2 * decay) : (vec)0)",
    }[neighborhood]
%>\

KERNEL void update_codebook(global const real4 *restrict means, uint n_units, uint n_features,
                            global const vec *restrict positions, real x_period, real y_period, real row_step,
                            uint row_length, uint lead, uint n_visited, real squared_radius, real decay,
                            uint slices, global real *restrict codebooks, ulong first_task, ulong n_tasks) {
% if group_size > 1:
    local vec shared[GROUP];
% endif
    const uint id = get_local_id(0), slice = id % slices;
    const uint n_vectors = (n_units + WIDTH - 1) / WIDTH, n_blocks = (n_features + ${block - 1}) / ${block};
    const ulong wanted = first_task + get_global_id(0) / slices, task = min(wanted, n_tasks - 1);
    const uint vector = task % n_vectors, first_feature = task / n_vectors % n_blocks * ${block};
    const ulong first_unit = task / n_vectors / n_blocks * n_units;
    const uint first = (vector * WIDTH / row_length * row_length + n_units - lead) % n_units;
    // A range that passes the last unit is visited from unit 0, and then after a gap.
    const uint end = min(first + n_visited, n_units), n_wrapped = first + n_visited - end;
    const uint gap = (first - n_wrapped) / slices * slices;
    codebooks += first_unit * n_features;
    means += task / n_vectors * n_units * ${pitch // 4};
% if not custom_distances:
    global const real *xs = (global const real *)positions;
    const vec own_x = positions[vector], own_y = positions[n_vectors + vector];
% endif

% if neighborhood == "gaussian":
    vec nearest = REAL_MAX;
${visit()}\
        nearest = LESSER(d2, nearest);
    }
${combine("nearest", "LESSER({0}, {1})")}\
% endif
${find_anchor(visit, f"{h} * n")}\
    const vec own_heaviest = heaviest;
${combine("heaviest", "GREATER({0}, {1})")}\
    anchor = own_heaviest == heaviest ? anchor : (vec)REAL_MAX;
${combine("anchor", "LESSER({0}, {1})")}\
${begin_sums()}\
${visit()}\
${add_to_sums(f"{h} * n")}\
    }
${combine("total", "{0} + {1}")}\
% if neighborhood == "gaussian":
    total = nearest * decay < 745 ? total : (vec)0;  // where exp underflows in double precision
% endif
% for j in range(block):
${combine(f"offset{j}", "{0} + {1}")}\
% endfor
    if (slice > 0 || wanted > task) return;
${end_sums()}\
    for (uint lane = 0; lane < min((uint)WIDTH, n_units - vector * WIDTH); lane++)
        for (uint j = 0; j < min(${block}u, n_features - first_feature); j++)
            if (totals[lane] > 0) codebooks[(ulong)(vector * WIDTH + lane) * n_features + first_feature + j] = values[j][lane];
}

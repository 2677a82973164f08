<%include file="/templates/real.mako"/>
<%include file="/templates/exp.mako"/>
// The batch update: with n[v] the weight of the rows that unit v won and m[v] their mean,
//     new[u] = old[u] + sum over v of h(u, v) n[v] (m[v] - old[u]) / sum over v of h(u, v) n[v].
// `sums` holds sum_by_label's results, each as a pair. A work-item takes a vector of units u, ${block} of their
// features, and every `slices`th v among the `n_visited` that begin `lead` before its own lattice row.
% if given:
// places[v][u] is the squared distance from u to v.
#define SQUARED_DISTANCE(v) places[(ulong)(v) * n_vectors + vector]
% else:
// places holds every unit's x, and then every unit's row. Squared distances are exact.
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
    for (uint i = slice; i < n_visited; i += slices) {
        const uint v = first + i - (first + i < n_units ? 0 : n_units);
        global const real *won = sums + 2 * (ulong)v * n_columns;
        const real n = won[2 * count_column] + won[2 * count_column + 1];
        if (!(n > 0)) continue;
        const vec d2 = SQUARED_DISTANCE(v);
</%def>

KERNEL void smooth(global const real *restrict old, global const real *restrict sums, uint n_units, uint n_features,
                   uint n_columns, global const vec *restrict places, real x_period, real y_period, real row_step,
                   uint row_length, uint lead, uint n_visited, real squared_radius, real decay,
                   ulong first_task, ulong n_tasks, uint slices, global real *restrict new) {
    local vec shared[GROUP];
    const uint id = get_local_id(0), slice = id % slices;
    const uint n_vectors = (n_units + WIDTH - 1) / WIDTH, n_blocks = (n_features + ${block - 1}) / ${block};
    const ulong wanted = first_task + get_global_id(0) / slices, task = min(wanted, n_tasks - 1);
    const uint vector = task % n_vectors, first_feature = task / n_vectors % n_blocks * ${block};
    const ulong first_unit = task / n_vectors / n_blocks * n_units;
    const uint count_column = min(n_features + first_feature, n_columns - 1);
    const uint first = (vector * WIDTH / row_length * row_length + n_units - lead) % n_units;
    old += first_unit * n_features;
    new += first_unit * n_features;
    sums += 2 * first_unit * n_columns;
% if not given:
    global const real *xs = (global const real *)places;
    const vec own_x = places[vector], own_y = places[n_vectors + vector];
% endif
% for lane in range(width):
    const ulong own${lane} = (ulong)min(vector * WIDTH + ${lane}, n_units - 1) * n_features;
% endfor
% for j in range(block):
    const uint f${j} = min(first_feature + ${j}, n_features - 1);
    const vec old${j} = (vec)(${", ".join(f"old[own{lane} + f{j}]" for lane in range(width))});
    vec move${j} = 0;
% endfor

% if neighborhood == "gaussian":
    // Weights are taken relative to the largest, so that they vanish at the same distance in either precision.
    vec nearest = REAL_MAX;
${visit()}\
        nearest = LESSER(d2, nearest);
    }
${combine("nearest", "LESSER({0}, {1})")}\
% endif
    vec total = 0;
${visit()}\
% if neighborhood == "gaussian":
        const vec h = exp_negative_vec((nearest - d2) * decay);
% elif neighborhood == "cut_gaussian":
        const vec h = d2 <= squared_radius ? exp_negative_vec(-d2 * decay) : (vec)0;
% elif neighborhood == "bubble":
        const vec h = d2 <= squared_radius ? (vec)1 : (vec)0;
% else:
        const vec h = d2 < squared_radius ? (squared_radius - d2) * (2 * decay) : (vec)0;
% endif
        const vec weight = h * n;
        const real share = 1 / n;
        total += weight;
% for j in range(block):
        move${j} += weight * (old[(ulong)v * n_features + f${j}] + (won[2 * f${j}] + won[2 * f${j} + 1]) * share - old${j});
% endfor
    }
${combine("total", "{0} + {1}")}\
% if neighborhood == "gaussian":
    total = nearest * decay < 745 ? total : (vec)0;  // where exp underflows in double precision
% endif
% for j in range(block):
${combine(f"move{j}", "{0} + {1}")}\
% endfor
    if (slice > 0 || wanted > task) return;
    real moved[${block}][WIDTH];
% for j in range(block):
    store_vec(total > 0 ? old${j} + move${j} / total : old${j}, 0, moved[${j}]);
% endfor
    for (uint lane = 0; lane < min((uint)WIDTH, n_units - vector * WIDTH); lane++)
        for (uint j = 0; j < min(${block}u, n_features - first_feature); j++)
            new[(ulong)(vector * WIDTH + lane) * n_features + first_feature + j] = moved[j][lane];
}

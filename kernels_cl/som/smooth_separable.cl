<%include file="/templates/real.mako"/>
<%include file="/templates/exp.mako"/>
<%namespace file="/kernels_cl/som/smoothing.mako" import="*"/>
// smooth.cl's update for a Gaussian, which is a product of one along the lattice's rows and one `down` its columns.
// A column is a value of x, so a hexagonal lattice has `phases` = 2 for each unit of a row.
// Along the rows, average.cl's records become out[map][block][column][row], with the squared distance from that place to
// the row's nearest unit in `gaps`. Down the columns, those records become the codebooks, which are `out`.
// A work-item takes a vector of places on one line, and ${block} features.
<%def name="visit()">\
    for (uint v = 0; v < n_points; v++) {
        global const real4 *record = means + (ulong)v * ${pitch // 4};
        const real n = record[0].s0;
        if (!(n > 0)) continue;
        vec d = own - (real)v;
        d = GREATER(d, -d);
        d = LESSER(d, period - d);
        const vec d2 = squared_step * d * d + (down ? gaps[first_point + v] : 0);
</%def>
<% weight = "exp_negative_vec((nearest - d2) * decay) * n" %>\

KERNEL void smooth_separable(global const real4 *restrict means, global real *restrict gaps, uint down, uint n_rows,
                             uint n_columns, uint phases, uint n_features, real period, real squared_step, real decay,
                             global real *restrict out, ulong first_task, ulong n_tasks) {
    const ulong task = first_task + get_global_id(0);
    if (task >= n_tasks) return;
    const uint n_lines = down ? phases * n_columns : n_rows, n_points = down ? n_rows : n_columns;
    const uint n_places = down ? (n_rows + phases - 1) / phases : phases * n_columns, n_vectors = (n_places + WIDTH - 1) / WIDTH;
    const uint first_place = task % n_vectors * WIDTH, line = task / n_vectors % n_lines, phase = line % phases;
    const ulong sheet = task / n_vectors / n_lines, first_point = task / n_vectors * n_points;
    const vec places = (vec)(${", ".join(map(str, range(width)))}) + (real)first_place;
    const vec own = down ? places * (real)phases + (real)phase : (places - (real)phase) * (phases > 1 ? (real)0.5f : 1);
    means += first_point * ${pitch // 4};

    vec nearest = REAL_MAX;
${visit()}\
        nearest = LESSER(d2, nearest);
    }
${find_anchor(visit, weight)}\
${begin_moves()}\
${visit()}\
${add_moves(weight)}\
    }
${end_moves()}\
    real nearests[WIDTH];
    store_vec(nearest, 0, nearests);
    const uint n_blocks = (n_features + ${block - 1}) / ${block}, first_feature = sheet % n_blocks * ${block};
    for (uint lane = 0; lane < min((uint)WIDTH, n_places - first_place); lane++) {
        const uint place = first_place + lane, row = place * phases + phase;
        if (!down) {
            const ulong record = (sheet * n_places + place) * n_rows + line;
            gaps[record] = nearests[lane];
            out[record * ${pitch}] = totals[lane];
            for (uint j = 1; j < ${pitch}; j++) out[record * ${pitch} + j] = values[min(j, ${block}u) - 1][lane];
        } else if (row < n_rows && totals[lane] > 0 && nearests[lane] * decay < 745) {  // where exp underflows in double precision
            const ulong unit = (sheet / n_blocks * n_rows + row) * n_columns + line / phases;
            for (uint j = 0; j < min(${block}u, n_features - first_feature); j++)
                out[unit * n_features + first_feature + j] = values[j][lane];
        }
    }
}

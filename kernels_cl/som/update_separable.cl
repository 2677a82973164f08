<%include file="/templates/real.mako"/>
<%include file="/templates/exp.mako"/>
<%namespace file="/kernels_cl/som/update.mako" import="*"/>
// update_codebook.cl for a Gaussian, which is separable: one launch goes along the lattice's rows, and one `down` its
// columns. A column is a value of x, so a hexagonal lattice has `parities` = 2 columns for each unit of a row.
// Along the rows, unit_means.cl's records become out[map][block][column][row], and `nearest_squares` gets the squared
// distance from that position to the row's nearest unit with weight. Down the columns, those records become the
// codebooks, which are `out`.
// A work-item takes a vector of positions in one row or column, and ${block} features.
<%def name="visit()">\
    for (uint v = 0; v < n_points; v++) {
        global const real4 *record = means + (ulong)v * ${pitch // 4};
        const real n = record[0].s0;
        if (!(n > 0)) continue;
        vec d = own - (real)v;
        d = GREATER(d, -d);
        d = LESSER(d, period - d);
        const vec d2 = squared_step * d * d + (down ? nearest_squares[first_point + v] : 0);
</%def>
<% weight = "exp_negative_vec((nearest - d2) * decay) * n" %>\

KERNEL void update_separable(global const real4 *restrict means, global real *restrict nearest_squares, uint down,
                             uint n_rows, uint n_columns, uint parities, uint n_features, real period,
                             real squared_step, real decay, global real *restrict out, ulong first_task, ulong n_tasks) {
    const ulong task = first_task + get_global_id(0);
    if (task >= n_tasks) return;
    const uint n_lines = down ? parities * n_columns : n_rows, n_points = down ? n_rows : n_columns;
    const uint n_positions = down ? (n_rows + parities - 1) / parities : parities * n_columns, n_vectors = (n_positions + WIDTH - 1) / WIDTH;
    const uint first_position = task % n_vectors * WIDTH, line = task / n_vectors % n_lines, parity = line % parities;
    const ulong map_block = task / n_vectors / n_lines, first_point = task / n_vectors * n_points;
    const vec positions = (vec)(${", ".join(map(str, range(width)))}) + (real)first_position;
    const vec own = down ? positions * (real)parities + (real)parity : (positions - (real)parity) * (parities > 1 ? (real)0.5f : 1);
    means += first_point * ${pitch // 4};

    vec nearest = REAL_MAX;
${visit()}\
        nearest = LESSER(d2, nearest);
    }
${find_anchor(visit, weight)}\
${begin_sums()}\
${visit()}\
${add_to_sums(weight)}\
    }
${end_sums()}\
    real nearests[WIDTH];
    store_vec(nearest, 0, nearests);
    const uint n_blocks = (n_features + ${block - 1}) / ${block}, first_feature = map_block % n_blocks * ${block};
    for (uint lane = 0; lane < min((uint)WIDTH, n_positions - first_position); lane++) {
        const uint position = first_position + lane, row = position * parities + parity;
        if (!down) {
            const ulong record = (map_block * n_positions + position) * n_rows + line;
            nearest_squares[record] = nearests[lane];
            out[record * ${pitch}] = totals[lane];
            for (uint j = 1; j < ${pitch}; j++) out[record * ${pitch} + j] = values[min(j, ${block}u) - 1][lane];
        } else if (row < n_rows && totals[lane] > 0 && nearests[lane] * decay < 745) {  // where exp underflows in double precision
            const ulong unit = (map_block / n_blocks * n_rows + row) * n_columns + line / parities;
            for (uint j = 0; j < min(${block}u, n_features - first_feature); j++)
                out[unit * n_features + first_feature + j] = values[j][lane];
        }
    }
}

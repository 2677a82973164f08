<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
<%include file="/templates/exp.mako"/>
<%include file="/kernels_cl/mixture/responsibilities.mako"/>
<%include file="/templates/tile/layout.mako"/>
<%namespace file="/templates/tile/streamed.mako" name="streamed"/>
<%namespace file="/kernels_cl/mixture/logsumexp.mako" import="logsumexp_add"/>
<%
    n_tiles, panel = -(-layout.n_features // unit.columns), layout.block // unit.columns
    first_panel, tile_steps = (n_tiles - 1) % panel + 1, unit.columns // unit.depth
    in_registers = n_tiles <= panel and n_tiles * tile_steps * unit.own_depth * n_strips <= 20  # vecs of rows
%>\
#define TILES ${n_tiles}
#define TILE_STEPS (COLUMNS / DEPTH)
#define STRIPS ${n_strips}
#define OWN_ROWS (STRIPS * WIDTH / PARTNERS)
#define COLUMN(step) (rows + min((step) * DEPTH + FIRST_K + j, ${layout.n_features - 1}u) * TILE_VECTORS)  // U is 0 past the last
#define MEAN(step) in_pairs(means + (step) * DEPTH, FIRST_K + j)
## q += z^2 for `size` tiles of z from tile `first` on. U is upper triangular, so the features before them take a plain
## GEMM, and each of their own steps leaves out the tiles that are finished.
<%def name="add_panel(first, size)">\
            vec z[${size}][STRIPS][OWN_COLUMNS];
            #pragma unroll
            for (uint tile = 0; tile < ${size}; tile++)
                FOR_OWN(strip, c) z[tile][strip][c] = in_pairs(biases + (${first} + tile) * COLUMNS, c);
% if first != "0":
<%streamed:add_steps sums="z" terms="terms" n_steps="${first} * TILE_STEPS" n_tiles="${size}" column="COLUMN(step)" origin="MEAN(step)"/>\
% endif
% for tile in range(size):
            UNROLL_PRODUCTS
            for (uint i = 0; i < TILE_STEPS; i++, terms += ${size - tile} * SUBGROUP) {
                const uint step = (${first} + ${tile}) * TILE_STEPS + i;
                Rows own_rows[STRIPS];
                Terms own_terms[${size - tile}];
                #pragma unroll
                for (uint strip = 0; strip < STRIPS; strip++) {
                    vec d[OWN_DEPTH];
                    #pragma unroll
                    for (uint j = 0; j < OWN_DEPTH; j++) d[j] = ${"held[step][j]" if in_registers else "COLUMN(step)"}[strip] - MEAN(step);
                    own_rows[strip] = to_rows(d);
                }
                #pragma unroll
                for (uint later = 0; later < ${size - tile}; later++) own_terms[later] = terms[later * SUBGROUP];
${streamed.multiply_step("z", "own_rows", "own_terms", size - tile, tile)}\
            }
            FOR_OWN(strip, c) q[strip] += z[${tile}][strip][c] * z[${tile}][strip][c];
% endfor
</%def>\

// e_step.cl for full covariances, with z = U'(x - mean) on matrix units at full precision, after subtracting the mean.
// The columns of the product are the coordinates of z, a panel of them at a time. Partners add up their parts of
// q = |z|^2, and each goes on with OWN_ROWS of their rows.
KERNEL void e_step_tensor(global const vec *restrict x, uint first_segment, global const real *restrict packs,
                          uint n_packs, uint packs_per_range, global real *restrict scores, uint n_scores,
                          global real *restrict maxima, global real *restrict sums, global ireal *restrict bests) {
    DECLARE_EXCHANGE
    const uint v = ((uint)get_global_id(0) / SUBGROUP * ROW_LANES + ROW_LANE) * STRIPS, row = v * WIDTH + PARTNER * OWN_ROWS;
    const uint range = get_group_id(1), first_pack = range * packs_per_range, last_pack = min(first_pack + packs_per_range, n_packs);
    global const vec *rows = x + vector_start(first_segment * SEGMENT_VECTORS + v, ${layout.n_features});
% if in_registers:
    vec held[TILES * TILE_STEPS][OWN_DEPTH][STRIPS];
    #pragma unroll
    for (uint i = 0; i < TILES * TILE_STEPS * OWN_DEPTH * STRIPS; i++) {
        const uint strip = i % STRIPS, j = i / STRIPS % OWN_DEPTH, step = i / STRIPS / OWN_DEPTH;
        held[step][j][strip] = COLUMN(step)[strip];
    }
% endif
    real row_max[OWN_ROWS], sum[OWN_ROWS];
    int best[OWN_ROWS];
    for (uint i = 0; i < OWN_ROWS; i++) row_max[i] = -REAL_MAX, sum[i] = 0, best[i] = 0;
    for (uint k = first_pack; k < last_pack; k++) {
        global const real *pack = packs + (ulong)k * ${layout.size}, *means = pack + 4, *biases = means + TILES * COLUMNS + FIRST_COLUMN;
        global const Terms *terms = (global const Terms *)(means + 2 * TILES * COLUMNS) + LANE;
        vec q[STRIPS] = {0};
        {
${add_panel("0", first_panel)}\
        }
% if first_panel < n_tiles:
        for (uint first = ${first_panel}; first < TILES; first += ${panel}) {
${add_panel("first", panel)}\
        }
% endif
        real distances[STRIPS * WIDTH];
        #pragma unroll
        for (uint strip = 0; strip < STRIPS; strip++) store_vec(q[strip], strip, distances);
        share_out_sums(distances, STRIPS * WIDTH);
        #pragma unroll
        for (uint i = 0; i < OWN_ROWS; i++) {
            const real score = pack[0] - 0.5f * fmin(distances[i], MAX_DISTANCE);
            if (n_scores) scores[scores_start(row / SEGMENT, k, n_scores) + row % SEGMENT + i] = score;
${logsumexp_add("score", "k", "row_max[i]", "sum[i]", "best[i]", vector=False)}\
        }
    }
    for (uint i = 0; i < OWN_ROWS; i++) {
        const ulong out = range * get_global_size(0) * OWN_ROWS + row + i;
        maxima[out] = row_max[i], sums[out] = sum[i], bests[out] = best[i];
    }
}

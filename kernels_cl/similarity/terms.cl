<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
// A gene's terms, which score.cl combines in pairs. With d[i] = x[i + 1] - x[i], and the gene's unit rms(d) or else its first
// step that is not zero:
//     slope[i] = d[i] / unit,    bend[i] = (the mean of d[i] and its one or two neighbours - d[i]) / unit.
// They are stored as the columns 2i and 2i + 1 of a block in tiles of ${term_tile} genes, whose type may be narrower than
// `real`. They are NaN for a gene without a score, and states[gene] says why. A work-item takes one gene.
//
// A step counts as zero if it is `max_ratio` times smaller than the largest, or if it is only what rounding has left:
// at most `residue` times the gene's largest value, and too small for single precision to hold beside its own value.
KERNEL void terms(global const real *restrict x, uint n_genes, uint n_steps, uint by_rms, real max_ratio, real residue,
                  global ${term} *restrict terms, global uchar *restrict states) {
    const uint gene = get_global_id(0);
    if (gene >= n_genes) return;
    global const real *values = x + row_start(gene, n_steps + 1);
#define VALUE(i) values[(ulong)(i) * TILE]
#define STEP(i) (VALUE((i) + 1) - VALUE(i))

    real largest = 0, magnitude = 0;
    int missing = 0;
    for (uint i = 0; i < n_steps; i++) {
        const real size = fabs(STEP(i));
        missing |= isnan(size);
        largest = size > largest ? size : largest;
        magnitude = GREATER(fabs(VALUE(i)), magnitude);
    }
    real unit = 0;
    for (uint i = 0; i < n_steps && unit == 0; i++) {
        const real size = fabs(STEP(i)), rounding = LESSER(residue * magnitude, FLT_EPSILON / 4 * fabs(VALUE(i)));
        if (size > rounding && largest <= max_ratio * size) unit = STEP(i);
    }
    const uchar state = missing ? ${int(GeneState.MISSING)} : unit == 0 ? ${int(GeneState.CONSTANT)} : ${int(GeneState.SCORED)};
    if (by_rms) {
        real squares = 0;  // relative to the largest, so that none underflows
        for (uint i = 0; i < n_steps; i++) {
            const real relative = STEP(i) / largest;
            squares += relative * relative;
        }
        unit = largest * sqrt(squares / n_steps);
    }
    states[gene] = state;
    if (state != ${int(GeneState.SCORED)}) unit = NAN;

    global ${term} *to = terms + (ulong)(gene / ${term_tile}) * 2 * n_steps * ${term_tile} + gene % ${term_tile};
    real here = STEP(0), before = here;
    for (uint i = 0; i < n_steps; i++, to += 2 * ${term_tile}) {
        const real after = i + 1 < n_steps ? STEP(i + 1) : here, window = i == 0 || i + 1 == n_steps ? 2 : 3;
        to[0] = (${term})(here / unit);
        to[${term_tile}] = (${term})(((before - here) + (after - here)) / (window * unit));
        before = here;
        here = after;
    }
}

<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
<%include file="/templates/extended.mako"/>
// A gene's terms, which sssim.cl combines in pairs. With d[i] = x[i + 1] - x[i], and the gene's unit rms(d) or else its first
// step that is not zero:
//     slope[i] = d[i] / unit,    bend[i] = (the mean of d[i] and its one or two neighbours - d[i]) / unit.
// They are stored as the columns 2i and 2i + 1 of a block in tiles of ${term_tile} genes, whose type may be narrower than
// `real`. They are NaN for a gene without a score, and states[gene] says why. A work-item takes one gene.
//
// A step counts as zero if it is `max_ratio` times smaller than the largest, or if it is only what rounding has left:
// at most `residue` times the gene's largest value, and too small for single precision to hold beside its own value.
//
// The terms are worked out in extended precision and rounded once. So those of two genes that agree are the same floats,
// and their span is 0, where single precision would leave noise that can reach the cut-off of sssim.cl.
#define PARTS ${n_parts}  // columns of x that add up to one value
#define PART(i, part) values[((ulong)(i) * PARTS + (part)) * TILE]
#define VALUE(i) PART(i, 0)
#define STEP(i) step_after(values, i)

static inline ext step_after(global const real *values, uint i) {
    ext sum = exact_sum(VALUE(i + 1), -VALUE(i));
    for (uint part = 1; part < PARTS; part++) sum = add(sum, exact_sum(PART(i + 1, part), -PART(i, part)));
    return sum;
}

KERNEL void terms(global const real *restrict x, uint n_genes, uint n_steps, uint by_rms, real max_ratio, real residue,
                  global ${term} *restrict terms, global uchar *restrict states) {
    const uint gene = get_global_id(0);
    if (gene >= n_genes) return;
    global const real *values = x + row_start(gene, (n_steps + 1) * PARTS);

    real largest = 0, magnitude = 0;
    int missing = 0;
    for (uint i = 0; i < n_steps; i++) {
        const real size = fabs(rough(STEP(i)));
        missing |= isnan(size);
        largest = size > largest ? size : largest;
        magnitude = GREATER(fabs(VALUE(i)), magnitude);
    }
    ext unit = extend(0);
    for (uint i = 0; i < n_steps && rough(unit) == 0; i++) {
        const real size = fabs(rough(STEP(i))), rounding = LESSER(residue * magnitude, FLT_EPSILON / 4 * fabs(VALUE(i)));
        if (size > rounding && largest <= max_ratio * size) unit = STEP(i);
    }
    const uchar state = missing ? ${int(GeneState.MISSING)} : rough(unit) == 0 ? ${int(GeneState.CONSTANT)} : ${int(GeneState.SCORED)};
    if (by_rms) {
        ext squares = extend(0);  // relative to the largest, so that none underflows
        for (uint i = 0; i < n_steps; i++) {
            const ext relative = divide(STEP(i), extend(largest));
            squares = add(squares, multiply(relative, relative));
        }
        unit = multiply(extend(largest), square_root(divide(squares, extend(n_steps))));
    }
    states[gene] = state;
    if (state != ${int(GeneState.SCORED)}) unit = extend(NAN);

    global ${term} *to = terms + (ulong)(gene / ${term_tile}) * 2 * n_steps * ${term_tile} + gene % ${term_tile};
    ext here = STEP(0), before = here;
    for (uint i = 0; i < n_steps; i++, to += 2 * ${term_tile}) {
        const ext after = i + 1 < n_steps ? STEP(i + 1) : here, window = extend(i == 0 || i + 1 == n_steps ? 2 : 3);
        const ext rise = add(subtract(before, here), subtract(after, here));
        to[0] = (${term})rough(divide(here, unit));
        to[${term_tile}] = (${term})rough(divide(rise, multiply(window, unit)));
        before = here;
        here = after;
    }
}

<%include file="/templates/real.mako"/>
<%include file="/templates/each.mako"/>
<%namespace file="/kernels_cl/similarity/deviations.mako" name="shared"/>
<%namespace file="/kernels_cl/similarity/squares.mako" import="block_parameters"/>
${shared.define_deviations()}
// NaN if either gene is constant in the shared samples.
static inline real shared_correlation(Gene a, Gene b, uint n_shared, uint n_vectors) {
    const Scale a_scale = scale_of(a, b, n_shared, n_vectors), b_scale = scale_of(b, a, n_shared, n_vectors);
<%shared:sum_in_runs n_sums="3">\
            const vec x = deviations(a, b, a_scale, i), y = deviations(b, a, b_scale, i);
            sums[0] += x * x, sums[1] += y * y, sums[2] += x * y;
</%shared:sum_in_runs>\
    const real a_square = sum_lanes(totals[0]), b_square = sum_lanes(totals[1]);
    return a_square > 0 && b_square > 0 ? sum_lanes(totals[2]) / (sqrt(a_square) * sqrt(b_square)) : NAN;
}

% if measure == "pearson":
// The sum of a profile's values in another gene's gaps, and the sum of their squares.
static inline real2 lost_in_gaps(global const real *profile, Gene other) {
    real2 lost = 0;
    for (uint i = 0; i < other.n_gaps; i++) lost += (real2)(1, profile[other.gaps[i]]) * profile[other.gaps[i]];
    return lost;
}
% endif

// Corrects the scores of the pairs in a block in which a gene has gaps, to their correlation over the samples that both
// have. With fewer than `min_samples` of those, a pair has no score. The launch's second dimension is the rows from
// `first_row` on.
KERNEL void correlate_gaps(global const real *restrict row_profiles, global const uchar *restrict row_states, ${shared.centred_parameters("row")},
    global const real *restrict column_profiles, global const uchar *restrict column_states, ${shared.centred_parameters("column")},
    uint first_row, uint n_columns, uint n_samples, uint n_vectors, uint min_samples, ${block_parameters()}) {
    const uint row = first_row + get_group_id(1);
    if (row_states[row] != ${int(GeneState.SCORED)}) return;
    const Gene a = ${shared.gene_of("row", "row")};
    EACH(column, n_columns) {
        const Gene b = ${shared.gene_of("column", "column")};
        if (a.n_gaps + b.n_gaps == 0 || column_states[column] != ${int(GeneState.SCORED)} || (diagonal && column < row)) continue;
        global real *score = scores + offset + row * pitch + column;
        const uint n_shared = count_shared(a, b, n_samples);
        real r = NAN;
% if measure == "pearson":
        // The profiles' product needs only the few lost terms taken out, unless those hold most of a gene's variance.
        const real2 x = lost_in_gaps(row_profiles + (ulong)row * n_vectors * WIDTH, b);
        const real2 y = lost_in_gaps(column_profiles + (ulong)column * n_vectors * WIDTH, a);
        const real a_square = 1 - x.s1 - x.s0 * x.s0 / n_shared, b_square = 1 - y.s1 - y.s0 * y.s0 / n_shared;
        if (n_shared >= min_samples && a_square > 0.5f && b_square > 0.5f)
            r = (*score - x.s0 * y.s0 / n_shared) / sqrt(a_square * b_square);
        else
% endif
        if (n_shared >= min_samples) r = shared_correlation(a, b, n_shared, n_vectors);
        *score = r = isnan(r) ? undefined : clamp(r, (real)-1, (real)1);
        if (mirrored) mirror[mirror_offset + column * mirror_pitch + row] = r;
    }
}

<%include file="/templates/real.mako"/>
<%include file="/templates/tile/layout.mako"/>
<%include file="/kernels_cl/similarity/strength.mako"/>
<%namespace file="/templates/tile/packed.mako" name="packed"/>
${packed.define_blocks(columns)}
// The least product that may enter a gene's list: the strength of its last entry, less what fp16 can be off by.
static inline float limit_of(global const float *best_scores, uint gene, uint n_genes, uint k, float margin) {
    return (fmax(STRENGTH(best_scores[(ulong)min(gene, n_genes - 1) * k + k - 1]), -2) - margin) * ${scale**2};
}
#define ROW_LIMIT(row) limit_of(row_best, row, n_rows, k, margin)

static inline void mark(global uint *marks, uint n_words, uint gene, uint other) {
    atomic_or(marks + gene * n_words + other / 32, 1u << other % 32);
}

// An fp16 GEMM of two panels' profiles, with a threshold as its epilogue. Each gene of either panel has `n_words` of marks,
// and gets a bit for each gene of the other that may enter its list. The subgroups of a work-group lie `across` as many
// blocks of columns, and the rest down the rows, so that they share what they load.
KERNEL void filter_pairs(global const RowFragment *restrict rows, uint n_rows, uint first_row_list, global uint *restrict row_marks,
                         global const TermRun *restrict terms, uint n_columns, uint first_column_list, global uint *restrict column_marks,
                         global const float *restrict best_scores, uint k, float margin, uint n_words, uint n_steps, uint across) {
    DECLARE_EXCHANGE
    global const float *row_best = best_scores + (ulong)first_row_list * k, *column_best = best_scores + (ulong)first_column_list * k;
    const uint subgroup = get_local_id(0) / SUBGROUP, down = GROUP / SUBGROUP / across;
    const uint row_block = get_group_id(1) * down + subgroup / across, term_block = get_group_id(0) * across + subgroup % across;
    vec sums[STRIPS][TILES][OWN_COLUMNS] = {{{0}}};
${packed.multiply_blocks("sums", "rows", "row_block", "terms", "term_block", "n_steps", ahead)}\

    const uint first_column = term_block * BLOCK_COLUMNS + PARTNER * LANE_COLUMNS;
    float column_limits[LANE_COLUMNS];
    #pragma unroll
    for (uint m = 0; m < LANE_COLUMNS; m++) column_limits[m] = limit_of(column_best, first_column + m, n_columns, k, margin);
    UNROLL_PRODUCTS
    for (uint strip = 0; strip < STRIPS; strip++) {
        const uint first_row = 4 * (row_block * BLOCK_VECTORS + STRIP_VECTOR(strip));
        const vec row_limits = (vec)(ROW_LIMIT(first_row), ROW_LIMIT(first_row + 1), ROW_LIMIT(first_row + 2), ROW_LIMIT(first_row + 3));
        ivec passing = 0;  // bit m if column m may enter the row's list, and bit 16 + m if the row may enter that column's
        #pragma unroll
        for (uint m = 0; m < LANE_COLUMNS; m++) {
            const vec strength = STRENGTH(sums[strip][m / OWN_COLUMNS][m % OWN_COLUMNS]);
            passing |= ((strength >= row_limits) & as_int(1u << m)) | ((strength >= column_limits[m]) & as_int(0x10000u << m));
        }
        const uint each[4] = {passing.s0, passing.s1, passing.s2, passing.s3};
        #pragma unroll
        for (uint i = 0; i < 4; i++)
            for (uint bits = each[i]; bits; bits &= bits - 1) {
                const uint bit = 31 - clz(bits & -bits), row = first_row + i, column = first_column + bit % 16;
                if (row >= n_rows || column >= n_columns) continue;
                if (bit < 16) mark(row_marks, n_words, row, column);
                else mark(column_marks, n_words, column, row);
            }
    }
}

<%include file="/templates/real.mako"/>
<%include file="/kernels_cl/similarity/strength.mako"/>
<%namespace file="/kernels_cl/similarity/deviations.mako" name="shared"/>
<%namespace file="/kernels_cl/similarity/top_k.mako" name="lists"/>
${lists.define_order()}
static inline real correlation(global const vec *a, global const vec *b, uint n_vectors) {
<%shared:sum_in_runs n_sums="1">\
            sums[0] += a[i] * b[i];
</%shared:sum_in_runs>\
    const real product = sum_lanes(totals[0]);
    return isnan(product) ? product : clamp(product, (real)-1, (real)1);
}

// Scores the pairs that filter_pairs.cl has marked, at full precision, merges them into the lists and clears the marks.
// A group takes one gene. In a round, each work-item takes one mark from its own words.
KERNEL void recheck_pairs(global const vec *restrict profiles, global const vec *restrict others, uint n_vectors,
                          int first_other, global uint *restrict marks, uint n_words, uint k,
                          global real *best_scores, global int *best_genes) {
${lists.declare_candidates("GROUP")}\
    local uint n_marks;
    const uint row = get_group_id(0), item = get_local_id(0);
    marks += row * n_words;
    best_scores += (ulong)row * k;
    best_genes += (ulong)row * k;

    uint n_own = 0;
    for (uint word = item; word < n_words; word += GROUP) n_own += popcount(marks[word]);
    if (item == 0) n_marks = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (n_own) atomic_max(&n_marks, n_own);
    barrier(CLK_LOCAL_MEM_FENCE);

    for (uint turn = 0, word = item; turn < n_marks; turn++) {
<%lists:merge_round>\
        if (turn < n_own) {
            while (!marks[word]) word += GROUP;
            const uint bits = marks[word], other = 32 * word + 31 - clz(bits & -bits);
            marks[word] = bits & (bits - 1);
            const real found = correlation(profiles + (ulong)row * n_vectors, others + (ulong)other * n_vectors, n_vectors);
${lists.offer("found", "first_other + (int)other")}\
        }
</%lists:merge_round>\
    }
}

<%include file="/templates/real.mako"/>
<%include file="/kernels_cl/similarity/strength.mako"/>
<%namespace file="/kernels_cl/similarity/deviations.mako" name="shared"/>
<%namespace file="/kernels_cl/similarity/top_k.mako" name="lists"/>
${lists.define_order()}
#define TEAM 8  // the work-items that share a dot product, and so read consecutive vectors

static inline real part_of_product(global const vec *a, global const vec *b, uint n_vectors, uint part) {
<%shared:sum_in_runs n_sums="1" first="part" stride="TEAM">\
            sums[0] += a[i] * b[i];
</%shared:sum_in_runs>\
    return sum_lanes(totals[0]);
}

// Scores the pairs that filter_pairs.cl has marked, at full precision, merges them into the lists and clears the marks.
// A group takes one gene, and GROUP of its marks in a round.
KERNEL void recheck_pairs(global const vec *restrict profiles, global const vec *restrict others, uint n_vectors,
                          int first_other, global uint *restrict marks, uint n_words, uint k,
                          global real *best_scores, global int *best_genes, uint first_list) {
${lists.declare_candidates("GROUP")}\
    local uint n_marks, marked[GROUP];
    local real parts[GROUP][TEAM + 1];
    const uint row = get_group_id(0), item = get_local_id(0);
    profiles += (ulong)row * n_vectors;
    marks += row * n_words;
    best_scores += (ulong)(first_list + row) * k;
    best_genes += (ulong)(first_list + row) * k;

    // The marks in a work-item's words get consecutive numbers, from `next` up to `end`.
    uint n_own = 0;
    #pragma unroll 4
    for (uint word = item; word < n_words; word += GROUP) n_own += popcount(marks[word]);
    if (item == 0) n_marks = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    uint next = n_own ? atomic_add(&n_marks, n_own) : 0;
    const uint end = next + n_own;
    barrier(CLK_LOCAL_MEM_FENCE);

    for (uint first = 0, word = item; first < n_marks; first += GROUP) {
        const uint n_taken = min(n_marks - first, (uint)GROUP);
        for (; next < min(end, first + GROUP); next++) {
            while (!marks[word]) word += GROUP;
            const uint bits = marks[word];
            marked[next - first] = 32 * word + 31 - clz(bits & -bits);
            marks[word] = bits & (bits - 1);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        for (uint slot = item / TEAM; slot < n_taken; slot += GROUP / TEAM)
            parts[slot][item % TEAM] = part_of_product(profiles, others + (ulong)marked[slot] * n_vectors, n_vectors, item % TEAM);
<%lists:merge_round>\
        if (item < n_taken) {
            real found = 0;
            for (uint part = 0; part < TEAM; part++) found += parts[item][part];
            found = isnan(found) ? found : clamp(found, (real)-1, (real)1);
${lists.offer("found", "first_other + (int)marked[item]")}\
        }
</%lists:merge_round>\
    }
}

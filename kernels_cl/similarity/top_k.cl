<%include file="/templates/real.mako"/>
<%include file="/kernels_cl/similarity/strength.mako"/>
<%namespace file="/kernels_cl/similarity/top_k.mako" name="lists"/>
${lists.define_order()}
// Merges each row of a block of scores into that gene's list, which is `fresh` if it holds nothing yet. The first row's
// gene is number `first_own` among the columns' genes, and is not its own neighbour; or that is negative.
// A group takes one row.
KERNEL void top_k(global const real *restrict scores, uint n_columns, int first_own, int first_column, uint k,
                  uint fresh, global real *best_scores, global int *best_genes, uint first_list) {
    const uint row = get_group_id(0), item = get_local_id(0);
    const int itself = first_own < 0 ? -1 : first_own + (int)row;
    global const real *row_scores = scores + (ulong)row * n_columns;
    best_scores += (ulong)(first_list + row) * k;
    best_genes += (ulong)(first_list + row) * k;
    for (uint position = item; position < (fresh ? k : 0); position += GROUP) {
        best_scores[position] = NAN;
        best_genes[position] = -1;
    }
% if gpu:
#define EACH ${8 if 8 * group_size * (real_bytes + 8) + 64 <= local_memory else 4}
${lists.declare_candidates("EACH * GROUP")}\
    // A fresh list takes every candidate, and ranking them costs their number squared. So its first rounds are short.
    for (uint start = 0, end; start < n_columns; start = end) {
        end = min(start + (fresh ? clamp(start, (uint)GROUP, (uint)EACH * GROUP) : EACH * GROUP), n_columns);
        real held[EACH];
        #pragma unroll
        for (uint i = 0; i < EACH; i++) held[i] = row_scores[min(start + i * GROUP + item, end - 1)];
<%lists:merge_round>\
        #pragma unroll
        for (uint i = 0; i < EACH; i++) {
            const uint column = start + i * GROUP + item;
            const int gene = first_column + column;
            if (column >= end || gene == itself) continue;
${lists.offer("held[i]", "gene")}\
        }
</%lists:merge_round>\
    }
% else:
    real last_score = best_scores[k - 1];
    for (uint start = 0; start < n_columns; start += 2 * WIDTH) {
        const uint end = min(start + 2 * WIDTH, n_columns);
        if (end - start == 2 * WIDTH) {
            const real least = STANDING(last_score);
            const ivec enters = (STRENGTH(load_vec(0, row_scores + start)) >= least) | (STRENGTH(load_vec(1, row_scores + start)) >= least);
            if (!(${" | ".join(f"enters.s{lane:x}" for lane in range(width))})) continue;
        }
        for (uint column = start; column < end; column++) {
            const real score = row_scores[column];
            const int gene = first_column + column;
            if (!precedes(score, gene, last_score, best_genes[k - 1]) || gene == itself) continue;
            uint position = k - 1;
            for (; position > 0 && precedes(score, gene, best_scores[position - 1], best_genes[position - 1]); position--) {
                best_scores[position] = best_scores[position - 1];
                best_genes[position] = best_genes[position - 1];
            }
            best_scores[position] = score;
            best_genes[position] = gene;
            last_score = best_scores[k - 1];
        }
    }
% endif
}

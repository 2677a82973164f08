<%include file="/templates/real.mako"/>
// Merges each row of a block of scores into that gene's top-k list, which is `fresh` if it holds
// nothing yet. Lists are sorted by falling score, then by rising index, so the order of the blocks does not matter.
// An empty slot has the score -1 and the index -1. NaN enters no list. A group takes one row.
static inline int precedes(real score, int gene, real other_score, int other_gene) {
    return score > other_score || (score == other_score && gene < other_gene);
}

KERNEL void top_k(global const real *restrict scores, uint n_columns, int first_row, int first_column, uint k,
                  uint fresh, global real *best_scores, global int *best_genes) {
    const uint row = get_group_id(0), item = get_local_id(0);
    const int itself = first_row + row;
    global const real *row_scores = scores + (ulong)row * n_columns;
    best_scores += (ulong)row * k;
    best_genes += (ulong)row * k;
    for (uint position = item; position < (fresh ? k : 0); position += GROUP) {
        best_scores[position] = -1;
        best_genes[position] = -1;
    }
% if gpu:
    // Each round gathers the candidates among its columns, in any order, and then moves every entry to its rank.
#define EACH ${8 if 8 * group_size * (real_bytes + 8) + 64 <= local_memory else 4}
    local real new_scores[EACH * GROUP];
    local int new_genes[EACH * GROUP];
    local uint new_positions[EACH * GROUP], n_gathered;
    for (uint start = 0; start < n_columns; start += EACH * GROUP) {
        real held[EACH];
        #pragma unroll
        for (uint i = 0; i < EACH; i++) held[i] = row_scores[min(start + i * GROUP + item, n_columns - 1)];
        if (item == 0) n_gathered = 0;
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
        const real last_score = best_scores[k - 1];
        const int last_gene = best_genes[k - 1];
        #pragma unroll
        for (uint i = 0; i < EACH; i++) {
            const uint column = start + i * GROUP + item;
            const int gene = first_column + column;
            if (precedes(held[i], gene, last_score, last_gene) && column < n_columns && gene != itself) {
                const uint slot = atomic_inc(&n_gathered);
                new_scores[slot] = held[i];
                new_genes[slot] = gene;
            }
        }
        barrier(CLK_LOCAL_MEM_FENCE);

        const uint n_new = n_gathered;
        for (uint slot = item; slot < n_new; slot += GROUP) {
            const real score = new_scores[slot];
            const int gene = new_genes[slot];
            uint position = 0;
            for (uint beyond = k - 1; position < beyond;) {
                const uint middle = (position + beyond) / 2;
                if (precedes(best_scores[middle], best_genes[middle], score, gene)) position = middle + 1;
                else beyond = middle;
            }
            for (uint other = 0; other < n_new && position < k; other++)
                position += precedes(new_scores[other], new_genes[other], score, gene);
            new_positions[slot] = position;
        }
        // Old entries only move back, so those at the back move first.
        for (uint passed = 0; passed < (n_new ? k : 0); passed += GROUP) {
            const uint old = k - 1 - min(passed + item, k - 1);
            const real score = best_scores[old];
            const int gene = best_genes[old];
            uint position = passed + item < k ? old : k;
            for (uint other = 0; other < n_new && position < k; other++)
                position += precedes(new_scores[other], new_genes[other], score, gene);
            barrier(CLK_GLOBAL_MEM_FENCE);
            if (position != old && position < k) {
                best_scores[position] = score;
                best_genes[position] = gene;
            }
        }
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
        for (uint slot = item; slot < n_new; slot += GROUP)
            if (new_positions[slot] < k) {
                best_scores[new_positions[slot]] = new_scores[slot];
                best_genes[new_positions[slot]] = new_genes[slot];
            }
    }
% else:
    real last_score = best_scores[k - 1];
    for (uint start = 0; start < n_columns; start += 2 * WIDTH) {
        const uint end = min(start + 2 * WIDTH, n_columns);
        if (end - start == 2 * WIDTH) {
            const ivec enters = (load_vec(0, row_scores + start) >= last_score) | (load_vec(1, row_scores + start) >= last_score);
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

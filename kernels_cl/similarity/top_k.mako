## Each gene's list of its k best neighbours so far. Lists are sorted by falling strength, then by rising index, so the
## order of the blocks does not matter. An empty slot has the score NaN and the index -1. NaN enters no list.
## The kernel includes strength.mako, and `best_scores` and `best_genes` point at one gene's list.

<%def name="define_order()">\
#define STANDING(score) GREATER(STRENGTH(score), (real)-INFINITY)  // NaN is below every score

static inline int precedes(real score, int gene, real other_score, int other_gene) {
    const real own = STANDING(score), other = STANDING(other_score);
    return own > other || (own == other && gene < other_gene);
}
</%def>

## On a GPU, a group works in rounds. It gathers up to `capacity` candidates, in any order, and then moves every entry to
## its rank.
<%def name="declare_candidates(capacity)">\
    local real new_scores[${capacity}];
    local int new_genes[${capacity}];
    local uint new_positions[${capacity}], n_gathered;
</%def>

## Every work-item must reach it. The body `offer`s candidates.
<%def name="merge_round()">\
        if (item == 0) n_gathered = 0;
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
        const real last_score = best_scores[k - 1];
        const int last_gene = best_genes[k - 1];
${caller.body()}\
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
</%def>

<%def name="offer(score, gene)">\
            if (precedes(${score}, ${gene}, last_score, last_gene)) {
                const uint slot = atomic_inc(&n_gathered);
                new_scores[slot] = ${score};
                new_genes[slot] = ${gene};
            }
</%def>

## How kernels pass responsibilities on. A score is log(mixing weight x density), scikit-learn's weighted_log_prob, and
##     row's weight x responsibility of component k = exp(scores[segment][k][row in segment] - row_max[row]) scale[row].
## Keeping row_max apart from scale makes responsibilities add up to 1 however large the scores are.

// Squared distances are clamped to this, so that no score or sum of scores is infinite.
#define MAX_DISTANCE ${"1e30f" if real == "float" else "1e290"}

// Where the scores of a segment's rows for component k start, in reals.
static inline ulong scores_start(uint segment, uint k, uint n_scores) {
    return ((ulong)segment * n_scores + k) * SEGMENT;
}

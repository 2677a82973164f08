## How mixture kernels pass responsibilities on. For a chunk of rows,
##     weight x responsibility of component k = exp(scores[segment][k][row in segment] - top[row]) scale[row].
## Keeping `top` apart from `scale` makes responsibilities add up to 1 however large the scores are.

// A squared distance stops at FARTHEST, so that no score or sum of scores is infinite.
#define FARTHEST ${"1e30f" if real == "float" else "1e290"}

// Where the scores of a segment's rows for component k start, in reals.
static inline ulong scores_start(uint segment, uint k, uint n_scores) {
    return ((ulong)segment * n_scores + k) * SEGMENT;
}

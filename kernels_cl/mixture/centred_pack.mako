## What pack_centred.cl writes and e_step_centred.cl reads. With d = x - origin, a component's whitened coordinates are
## z = bias + U'd, and they are taken in pairs. Pair p has its two biases, and then U[f][2 p] and U[f][2 p + 1] for
## each f up to 2 p + 1. Terms past the last feature are 0.
#define D ${layout.n_features}
#define PAIRS ((D + 1) / 2)
#define PAIR_START(p) (2 + 2 * (p) * ((p) + 2))  // after the constant and a gap
#define PACK_FOURS ((PAIR_START(PAIRS) + 3) / 4)

## What pack_expanded.cl writes and e_step_expanded.cl reads. With d = x - origin, m = mean - origin and
## p = 1 / variance, a squared distance is the sum of p m^2 - 2 p m d + p d^2 over the features.
#define D ${layout.n_features}
#define PANEL ${panel}
#define TILES (PANEL / COLUMNS)
#define STEPS ((D + DEPTH_LANES - 1) / DEPTH_LANES * 2 / OWN_DEPTH)
// A lane's values of k are in turn the d and the d^2 of a feature.
#define FEATURE(step, k) (((step) * OWN_DEPTH + (k) % OWN_DEPTH) / 2 * DEPTH_LANES + (k) / OWN_DEPTH)
#define IS_SQUARE(step, k) (((step) * OWN_DEPTH + (k) % OWN_DEPTH) % 2)

// A panel has a component in each column.
typedef struct {
    real constants[PANEL], offsets[PANEL];  // an offset is the sum of p m^2
    Terms terms[STEPS][TILES][SUBGROUP];
} Panel;

// Of a diagonal pack (packing.py): the term `which` of component k and feature f, where z = (x - MEAN) INVERSE + BIAS.
enum { INVERSE, BIAS, MEAN };
static inline real pack_term(global const real *packs, uint k, uint f, uint which) {
    return (packs + (ulong)(k / ${layout.members}) * ${layout.size} + ${layout.head} + k % ${layout.members})[(3 * (ulong)f + which) * ${layout.members}];
}

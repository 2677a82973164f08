## What pack_fp16.cl writes and e_step_fp16.cl reads. With x' = (x - origin) / unit, ZOOM z = V'x' + bias, where V is
## upper triangular. So coordinate j of z takes j / DEPTH + 1 steps, and the last is a half step if j % DEPTH < DEPTH / 2.
#define D ${layout.n_features}
#define STEPS ((D + DEPTH - 1) / DEPTH)
#define ZOOM 256.0f  // keeps the low parts of V above fp16's subnormals
#define STEPS_BEFORE(j) (((j) / DEPTH + 1) * ((j) / DEPTH * DEPTH / 2 + (j) % DEPTH))

#define BIAS_COPIES (WIDTH / ROW_FRAGMENTS)  // one for each row of a fragment, which can then be loaded as it lies

// A panel has a component in each column.
typedef struct {
    float constants[COLUMNS], biases[D][PARTNERS][BIAS_COPIES][OWN_COLUMNS];
    SplitTerms terms[STEPS_BEFORE(D)][SUBGROUP] __attribute__((aligned(128)));
} Panel;

## What the two GEMMs of profiles share. tile_profiles.cl lays out their operands.
// Samples are summed in runs, since one long sum of many equal terms would round them all the same way.
#define RUN 64

// The profile of a gene without a score is NaN.
static inline vec as_score(vec product, real undefined) {
    return product == product ? LESSER(GREATER(product, (vec)-1), (vec)1) : (vec)undefined;
}

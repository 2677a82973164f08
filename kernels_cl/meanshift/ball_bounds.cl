<%include file="/templates/real.mako"/>
// The bounding ball of each leaf. Its centre is the mean of its points, and the centres are laid out as leaves too.
// A leaf is tight if all its points are within sqrt(tight2) of its first, which is then its anchor and is subtracted
// from them. norms[leaf][j] = their squared lengths in the first (j + 1) x interval features. Any other leaf has
// the anchor 0, and -1 as its first norm.
#define LEAF ${leaf}
#define EACH_POINT for (uint m = 0; m < LEAF; m++)

KERNEL void ball_bounds(global real *restrict points, uint n_features, uint n_leaves, uint interval, real tight2,
                        global real *restrict anchors, global real *restrict norms, global real *restrict centres,
                        global real *restrict radii) {
    const ulong k = get_global_id(0);
    if (k >= (n_leaves + LEAF - 1) / LEAF * LEAF) return;
    global real *centre = centres + k / LEAF * n_features * LEAF + k % LEAF;
    if (k >= n_leaves) {
        for (uint f = 0; f < n_features; f++) centre[f * LEAF] = 0;
        radii[k] = 0;
        return;
    }
    global real *leaf = points + k * n_features * LEAF;
    global real *norm = norms + k * ((n_features + interval - 1) / interval) * LEAF;
    real to_centre[LEAF], to_first[LEAF], radius2 = 0;
    EACH_POINT to_centre[m] = to_first[m] = 0;
    for (uint f = 0; f < n_features; f++) {
        global const real *x = leaf + f * LEAF;
        real mean = 0;
        EACH_POINT mean += x[m];
        mean /= LEAF;
        EACH_POINT {
            to_centre[m] += (x[m] - mean) * (x[m] - mean);
            to_first[m] += (x[m] - x[0]) * (x[m] - x[0]);
        }
        centre[f * LEAF] = mean;
        if ((f + 1) % interval == 0 || f + 1 == n_features) EACH_POINT norm[f / interval * LEAF + m] = to_first[m];
    }
    int tight = 1;
    EACH_POINT {
        radius2 = to_centre[m] > radius2 ? to_centre[m] : radius2;
        tight &= to_first[m] <= tight2;
    }
    radii[k] = sqrt(radius2);
    if (!tight) norm[0] = -1;
    for (uint f = 0; f < n_features; f++) {
        const real anchor = anchors[k * n_features + f] = tight ? leaf[f * LEAF] : 0;
        EACH_POINT leaf[f * LEAF + m] -= anchor;
    }
}

<%include file="/templates/real.mako"/>
// A ball around each leaf. Its centre, the mean of the leaf's points, is stored as a point of a leaf of centres.
// A leaf is tight if all its points are within sqrt(tight2) of its first, which is then its anchor; otherwise its
// anchor is 0. The anchor is taken from the points, and `norms` gets their squared lengths, or -1 if not tight.
#define LEAF ${leaf}
#define EACH_POINT for (uint m = 0; m < LEAF; m++)

KERNEL void enclose(global real *restrict points, uint n_features, uint n_leaves, real tight2,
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
    }
    int tight = 1;
    EACH_POINT {
        radius2 = to_centre[m] > radius2 ? to_centre[m] : radius2;
        tight &= to_first[m] <= tight2;
    }
    radii[k] = sqrt(radius2);
    EACH_POINT norms[k * LEAF + m] = tight ? to_first[m] : -1;
    for (uint f = 0; f < n_features; f++) {
        const real anchor = anchors[k * n_features + f] = tight ? leaf[f * LEAF] : 0;
        EACH_POINT leaf[f * LEAF + m] -= anchor;
    }
}

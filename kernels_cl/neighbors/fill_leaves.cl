<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
<%include file="/templates/each.mako"/>
#define LEAF ${leaf}
// Copies the rows of `order` into leaves, each stored column after column. Leaf l takes runs[l].s1 of them, from place
// runs[l].s0 on, and repeats its first as padding, which has the index -1. Its shell is the least and the greatest radius.
KERNEL void fill_leaves(global const real *restrict x, uint n_features, global const uint *restrict order,
                        global const real *restrict radii, global const uint2 *restrict runs, uint n_places,
                        global real *restrict values, global int *restrict indices, global real2 *restrict shells,
                        global int *restrict lowest_indices) {
    EACH(place, n_places) {
        const uint leaf = place / LEAF, j = place % LEAF, count = runs[leaf].s1;
        global const uint *members = order + runs[leaf].s0;
        global const real *row = x + row_start(members[j < count ? j : 0], n_features);
        for (uint f = 0; f < n_features; f++) values[((ulong)leaf * n_features + f) * LEAF + j] = row[f * TILE];
        indices[place] = j < count ? (int)members[j] : -1;
        if (j > 0) continue;
        real inner = INFINITY, outer = 0;
        uint lowest = UINT_MAX;
        for (uint i = 0; i < count; i++) {
            inner = LESSER(inner, radii[members[i]]);
            outer = GREATER(outer, radii[members[i]]);
            lowest = min(lowest, members[i]);
        }
        shells[leaf] = (real2)(inner, outer);
        lowest_indices[leaf] = lowest;
    }
}

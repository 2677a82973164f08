<%include file="/templates/real.mako"/>
<%include file="/templates/each.mako"/>
// The find of union-find: roots[i] = the seed that seed i was merged into, and that climbed for both.
KERNEL void find_roots(global const uint *restrict parents, global const real *restrict intensities, uint n,
                       global uint *restrict roots, global real *restrict root_intensities) {
    EACH(i, n) {
        uint root = i;
        while (parents[root] != root) root = parents[root];
        roots[i] = root;
        root_intensities[i] = intensities[root];
    }
}

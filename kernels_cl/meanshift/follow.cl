<%include file="/templates/real.mako"/>
<%include file="/kernels_cl/meanshift/each.mako"/>
// roots[i] = the seed that travelled on behalf of seed i, and found[i] = its strength.
KERNEL void follow(global const uint *restrict leaders, global const real *restrict strengths, uint n,
                   global uint *restrict roots, global real *restrict found) {
    EACH(i, n) {
        uint root = i;
        while (leaders[root] != root) root = leaders[root];
        roots[i] = root;
        found[i] = strengths[root];
    }
}

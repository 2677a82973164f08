<%include file="/templates/real.mako"/>
<%include file="/templates/each.mako"/>
<%include file="/kernels_cl/manifold/reverse.mako"/>
// extras[j] += the rows that have j as a neighbour, but are not among its own. The symmetric graph adds those to j's k.
KERNEL void count_edges(global const int *restrict neighbours, uint n_edges, uint k, global uint *restrict extras) {
    EACH(edge, n_edges) {
        if (place_among(neighbours, k, neighbours[edge], edge / k) == k) atomic_inc(extras + neighbours[edge]);
    }
}

<%include file="/templates/real.mako"/>
<%include file="/templates/each.mako"/>
<%include file="/kernels_cl/manifold/reverse.mako"/>
// The symmetric graph in CSR form. An edge's weight is the fuzzy union a + b - a b of those of its two directions.
// A row's extra edges arrive in any order, which sort_edges.cl undoes. It counts `extras` down to 0.
KERNEL void fill_edges(global const int *restrict neighbours, global const float *restrict memberships, uint n_edges, uint k,
                       global const uint *restrict starts, global uint *restrict extras, global int *restrict columns,
                       global float *restrict weights) {
    EACH(edge, n_edges) {
        const uint row = edge / k, other = neighbours[edge], back = place_among(neighbours, k, other, row);
        const float forth = memberships[edge], reverse = back < k ? memberships[other * k + back] : 0;
        const float larger = fmax(forth, reverse), weight = larger + fmin(forth, reverse) * (1 - larger);  // the same both ways
        columns[starts[row] + edge % k] = other;
        weights[starts[row] + edge % k] = weight;
        if (back < k) continue;
        const uint place = starts[other] + k + atomic_dec(extras + other) - 1;
        columns[place] = row;
        weights[place] = weight;
    }
}

<%include file="/templates/real.mako"/>
<%include file="/templates/each.mako"/>
<%include file="/kernels_cl/neighbors/distance.mako"/>
<%include file="/kernels_cl/neighbors/nearest_heap.mako"/>
// Puts each query's neighbours in order, and turns their sums into distances: `angular` ones, for directions.
KERNEL void sort_heaps(uint n_queries, uint k, uint angular, global real *restrict distances, global int *restrict neighbours) {
    EACH(query, n_queries) {
        global real *own = distances + (ulong)query * k;
        sort_heap(own, neighbours + (ulong)query * k, k);
        for (uint m = 0; m < k; m++) own[m] = angular ? LESSER(own[m] / 2, (real)2) : ROOT(own[m]);
    }
}

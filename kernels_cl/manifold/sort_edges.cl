<%include file="/templates/real.mako"/>
<%include file="/templates/each.mako"/>
typedef float HeapValue;
#define PRECEDES(weight, column, other_weight, other_column) ((column) < (other_column))
<%include file="/templates/heap.mako"/>
// Heapsort of each row's edges by column. A row with many copies has an edge from each of them.
KERNEL void sort_edges(global const uint *restrict starts, uint n_rows, global int *restrict columns, global float *restrict weights) {
    EACH(row, n_rows) {
        const uint first = starts[row], n = starts[row + 1] - first;
        for (uint place = n / 2; place-- > 0;)
            sift_down(weights + first, columns + first, n, place, weights[first + place], columns[first + place]);
        sort_heap(weights + first, columns + first, n);
    }
}

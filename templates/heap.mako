## A binary max-heap of (value, index) pairs in two global arrays. The kernel first defines the type `HeapValue`, and
## PRECEDES(value, index, other_value, other_index), the order of the pairs.

// Puts a pair in place of the one at `place`, and lets it sink until the n pairs are a heap again.
static inline void sift_down(global HeapValue *values, global int *indices, uint n, uint place, HeapValue value, int index) {
    for (uint child = 2 * place + 1; child < n; place = child, child = 2 * place + 1) {
        const uint right = min(child + 1, n - 1);
        child += PRECEDES(values[child], indices[child], values[right], indices[right]);
        if (!PRECEDES(value, index, values[child], indices[child])) break;
        values[place] = values[child];
        indices[place] = indices[child];
    }
    values[place] = value;
    indices[place] = index;
}

// Leaves a heap's pairs in ascending order.
static inline void sort_heap(global HeapValue *values, global int *indices, uint n) {
    while (n > 1) {
        const HeapValue value = values[--n];
        const int index = indices[n];
        values[n] = values[0];
        indices[n] = indices[0];
        sift_down(values, indices, n, 0, value, index);
    }
}

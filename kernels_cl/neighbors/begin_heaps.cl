<%include file="/templates/real.mako"/>
<%include file="/templates/each.mako"/>
// Every heap starts full of rows that are infinitely far. Padding gets a reach that no distance is within.
KERNEL void begin_heaps(global const int *restrict queries, uint n_places, uint k, global real *restrict reaches,
                        global int *restrict farthest, global real *restrict distances, global int *restrict neighbours) {
    EACH(place, n_places) {
        const int query = queries[place];
        reaches[place] = query < 0 ? -1 : INFINITY;
        farthest[place] = INT_MAX;
        for (uint m = 0; m < (query < 0 ? 0 : k); m++) {
            distances[(ulong)query * k + m] = INFINITY;
            neighbours[(ulong)query * k + m] = INT_MAX;
        }
    }
}

<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
<%include file="/templates/each.mako"/>
// One pass of a stable merge sort of (keys, list): sorted runs of `run` entries become runs of `merged`. An entry's
// place is the number that precede it, found by bisection in each run. Equal keys go by their rows' first
// n_features values, which may be none.
KERNEL void merge_runs(global const real *restrict keys, global const uint *restrict list, uint n, uint run,
                       uint merged, global const real *restrict rows, uint n_features, global real *restrict new_keys,
                       global uint *restrict new_list) {
    EACH(k, n) {
        const uint first = k & ~(merged - 1), end = min(first + merged, n);
        const real key = keys[k];
        uint place = first;
        for (uint start = first; start < end; start += run) {
            uint low = start, high = min(start + run, end);
            if (low <= k && k < high) low = high = k;
            while (low < high) {
                const uint probe = low + (high - low) / 2;
                real theirs = keys[probe], ours = key;
                for (ulong f = 0; f < n_features && theirs == ours; f++) {
                    theirs = rows[row_start(list[probe], n_features) + f * TILE];
                    ours = rows[row_start(list[k], n_features) + f * TILE];
                }
                if (theirs < ours || (theirs == ours && probe < k)) low = probe + 1;
                else high = probe;
            }
            place += low - start;
        }
        new_keys[place] = key;
        new_list[place] = list[k];
    }
}

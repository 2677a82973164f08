<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
// Splits one level of a k-d tree. Each run of `size` rows of `list` is a node, whose longest direction is estimated
// from SAMPLES rows. keys[k] = the projection of row list[k] on that direction.
% if gpu:
// A work-item takes one row, and merge_runs then sorts by key.
% else:
// A work-item takes one run, and moves the size / 2 least keys to its front (quickselect).
% endif
#define SAMPLES ${8 if wide else 16}
#define SAMPLE(s) (rows + row_start(list[first + (uint)((ulong)(2 * (s) + 1) * count / (2 * SAMPLES))], n_features))

% if wide:
static global const real *farthest(global const real *from, global const real *rows, uint n_features,
                                   global const uint *list, uint first, uint count) {
    global const real *found = from;
    real longest = 0;
    for (uint s = 0; s < SAMPLES; s++) {
        global const real *row = SAMPLE(s);
        real q = 0;
        #pragma unroll 8
        for (ulong f = 0; f < n_features; f++) q += (row[f * TILE] - from[f * TILE]) * (row[f * TILE] - from[f * TILE]);
        if (q > longest) longest = q, found = row;
    }
    return found;
}
% endif

KERNEL void kd_split(global const real *restrict rows, uint n_features, global uint *restrict list, uint n, uint size,
                     global real *restrict keys) {
    const uint own = get_global_id(0)${"" if gpu else " * size"};
    if (own >= n) return;
    const uint first = own & ~(size - 1), count = min(size, n - first);
% if wide:
    global const real *a = farthest(SAMPLE(0), rows, n_features, list, first, count);
    global const real *b = farthest(a, rows, n_features, list, first, count);
% else:
    uint axis = 0;
    real widest = 0;
    for (uint f = 0; f < n_features; f++) {
        real low = REAL_MAX, high = -REAL_MAX;
        for (uint s = 0; s < SAMPLES; s++) {
            const real value = SAMPLE(s)[f * TILE];
            low = value < low ? value : low;
            high = value > high ? value : high;
        }
        if (high - low > widest) widest = high - low, axis = f;
    }
% endif
    for (uint k = own; k < own + ${1 if gpu else "count"}; k++) {
        global const real *row = rows + row_start(list[k], n_features);
% if wide:
        real key = 0;
        #pragma unroll 8
        for (ulong f = 0; f < n_features; f++) key += (row[f * TILE] - a[f * TILE]) * (b[f * TILE] - a[f * TILE]);
        keys[k] = key;
% else:
        keys[k] = row[axis * TILE];
% endif
    }
% if not gpu:

    const int middle = first + size / 2;
    uint lcg = first;  // any fixed choice of pivot is quadratic on some common order
    for (int low = first, high = first + count - 1; low <= middle && middle <= high && low < high;) {
        const real pivot = keys[low + (lcg = lcg * 1664525 + 1013904223) % (uint)(high - low + 1)];
        int i = low, j = high;
        while (i <= j) {
            while (keys[i] < pivot) i++;
            while (keys[j] > pivot) j--;
            if (i > j) break;
            const real key = keys[i];
            const uint row = list[i];
            keys[i] = keys[j], list[i++] = list[j];
            keys[j] = key, list[j--] = row;
        }
        if (middle <= j) high = j;
        else low = i;
    }
% endif
}

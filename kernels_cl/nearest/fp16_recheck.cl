<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
<%include file="/kernels_cl/nearest/fp16_filter.mako"/>
<%include file="/kernels_cl/nearest/padded_distance.mako"/>
#define RANGE ${range_size}
#define BATCH 8  // the candidates that a row lists at a time

// Labels each row from what fp16_filter.cl found. A single candidate is the nearest centre. Several are listed as pairs
// of a row and a centre, and each work-item then measures one pair by direct differences. A row with more than
// `max_candidates`, or none, is left ambiguous: a search of all centres is quicker for it.
KERNEL void fp16_recheck(global const float *restrict x, uint first_segment, uint n_rows, uint n_features,
                         global const float *restrict padded, uint depth, uint n_ranges, uint ties_last, uint max_candidates,
                         global const float2 *restrict bounds, global const float *restrict sizes,
                         global const float *restrict minima, global const uint *restrict masks, global int *restrict labels) {
    local uint listed_centres[GROUP * BATCH], n_listed;
    local ushort listed_rows[GROUP * BATCH];
    local float distances[GROUP * BATCH];
    const uint id = get_local_id(0), row = get_global_id(0), pitch = get_global_size(0), set = get_group_id(1);
    minima += (ulong)set * n_ranges * pitch + row;
    masks += (ulong)set * n_ranges * pitch + row;
    padded += (ulong)set * n_ranges * RANGE * depth;

    float least = INFINITY;
    #pragma unroll 8
    for (uint r = 0; r < n_ranges; r++) least = fmin(least, minima[(ulong)r * pitch]);
    const float limit = least + candidate_window(least, sizes[row], sizes[pitch + row], bounds[set], n_features).s0;
    uint remaining = 0, range = 0, mask = 0;
    #pragma unroll 8
    for (uint r = n_ranges; r-- > 0;)
        if (minima[(ulong)r * pitch] <= limit) {
            range = r;
            mask = masks[(ulong)r * pitch];
            remaining += popcount(mask);
        }
    const bool usable = row < n_rows && isfinite(limit) && remaining <= max_candidates;
    int label = usable && remaining == 1 ? (int)(range * RANGE + 31 - clz(mask)) : -1;
    if (!usable || remaining == 1) remaining = 0;

    float nearest = FLT_MAX;
    for (;;) {
        if (id == 0) n_listed = 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        const uint count = min(remaining, (uint)BATCH), first = count ? atomic_add(&n_listed, count) : 0;
        for (uint i = first; i < first + count; i++, mask &= mask - 1) {
            while (mask == 0) {
                range++;
                mask = minima[(ulong)range * pitch] <= limit ? masks[(ulong)range * pitch] : 0;
            }
            listed_centres[i] = range * RANGE + 31 - clz(mask & -mask);
            listed_rows[i] = id;
        }
        remaining -= count;
        barrier(CLK_LOCAL_MEM_FENCE);
        const uint n_pairs = n_listed;
        if (n_pairs == 0) break;

        for (uint i = id; i < n_pairs; i += GROUP) {
            global const float *values = x + row_start(first_segment * SEGMENT + row - id + listed_rows[i], n_features);
            distances[i] = padded_distance(values, padded + (ulong)listed_centres[i] * depth, n_features);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        for (uint i = first; i < first + count; i++)
            if (ties_last ? distances[i] <= nearest : distances[i] < nearest) nearest = distances[i], label = listed_centres[i];
    }
    labels[(ulong)set * pitch + row] = label;
}

<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
<%include file="/kernels_cl/nearest/fp16_filter.mako"/>
<%include file="/kernels_cl/nearest/padded_distance.mako"/>
#define BATCH ${3 if row_major else 8}  // the candidates that a row lists at a time
#define TEAM ${8 if row_major else 1}   // the work-items that measure a pair. In copy_row_major.cl's rows, their loads are consecutive
// A bit for each of the row's candidates in range r, and the centre of the lowest bit.
% if range_size:
#define RANGE ${range_size}
#define CANDIDATES(r) (minima[(ulong)(r) * pitch] <= limit ? masks[(ulong)(r) * pitch] : 0)
#define FIRST_CENTRE(r) ((r) * RANGE)
% else:
#define CANDIDATES(r) (masks[(r) * pitch] & 255)
#define FIRST_CENTRE(r) (masks[(r) * pitch] >> 8)
% endif

// Labels each row from what fp16_filter.cl or fp16_filter_held.cl found. A single candidate is the nearest centre. Several
// are listed as pairs of a row and a centre, which the work-items share out and measure by direct differences. A row with
// more than `max_candidates`, or none, is left ambiguous: a search of all centres is quicker for it.
KERNEL void fp16_recheck(global const float *restrict x, uint first_segment, uint n_rows, uint n_features,
                         global const float *restrict padded, uint depth, uint n_ranges, uint ties_last, uint max_candidates,
% if range_size:
                         global const float2 *restrict bounds, global const float *restrict sizes, global const float *restrict minima,
% endif
                         global const uint *restrict masks, global int *restrict labels) {
    local uint listed_centres[GROUP * BATCH], n_listed;
    local ushort listed_rows[GROUP * BATCH];
    local float partials[GROUP * BATCH * TEAM];
    const uint id = get_local_id(0), row = get_global_id(0), pitch = get_global_size(0), set = get_group_id(1);
    masks += (ulong)set * n_ranges * pitch + row;
    bool usable = row < n_rows;
% if range_size:
    minima += (ulong)set * n_ranges * pitch + row;
    padded += (ulong)set * n_ranges * RANGE * depth;
    float least = INFINITY;
    #pragma unroll 8
    for (uint r = 0; r < n_ranges; r++) least = fmin(least, minima[(ulong)r * pitch]);
    const float limit = least + candidate_window(least, sizes[row], sizes[pitch + row], bounds[set], n_features).s0;
    usable &= isfinite(limit);
% endif

    uint remaining = 0, range = 0, mask = 0;
    #pragma unroll 8
    for (uint r = n_ranges; r-- > 0;) {
        const uint bits = CANDIDATES(r);
        if (bits) range = r, mask = bits;
        remaining += popcount(bits);
    }
    usable &= remaining <= max_candidates;
    int label = usable && remaining == 1 ? (int)(FIRST_CENTRE(range) + 31 - clz(mask)) : -1;
    if (!usable || remaining == 1) remaining = 0;

    float nearest = FLT_MAX;
    for (;;) {
        if (id == 0) n_listed = 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        const uint count = min(remaining, (uint)BATCH), first = count ? atomic_add(&n_listed, count) : 0;
        for (uint i = first; i < first + count; i++, mask &= mask - 1) {
            while (mask == 0) {
                range++;
                mask = CANDIDATES(range);
            }
            listed_centres[i] = FIRST_CENTRE(range) + 31 - clz(mask & -mask);
            listed_rows[i] = id;
        }
        remaining -= count;
        barrier(CLK_LOCAL_MEM_FENCE);
        const uint n_pairs = n_listed;
        if (n_pairs == 0) break;

        for (uint i = id; i < n_pairs * TEAM; i += GROUP) {
            const uint pair_row = first_segment * SEGMENT + row - id + listed_rows[i / TEAM];
            global const float *centre = padded + (ulong)listed_centres[i / TEAM] * depth;
% if row_major:
            const uint n_fours = (n_features + 3) / 4;
            float4 q = 0;
            #pragma unroll 4
            for (uint j = i % TEAM; j < n_fours; j += TEAM) {
                const float4 d = ((global const float4 *)x)[(ulong)pair_row * n_fours + j] - ((global const float4 *)centre)[j];
                q += d * d;
            }
            partials[i] = (q.s0 + q.s1) + (q.s2 + q.s3);
% else:
            partials[i] = padded_distance(x + row_start(pair_row, n_features), centre, n_features);
% endif
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        for (uint i = first; i < first + count; i++) {
            float q = 0;
            for (uint member = 0; member < TEAM; member++) q += partials[i * TEAM + member];
            const int centre = listed_centres[i];
            if (q < nearest || (q == nearest && (ties_last ? centre > label : centre < label))) nearest = q, label = centre;
        }
        barrier(CLK_LOCAL_MEM_FENCE);  // without it, PoCL 3 lets the first work-item decide whether all enter that loop
    }
    labels[(ulong)set * pitch + row] = label;
}

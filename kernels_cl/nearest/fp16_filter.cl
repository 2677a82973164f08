<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
<%include file="/templates/tile/layout.mako"/>
<%include file="/kernels_cl/nearest/fp16_filter.mako"/>
<%namespace file="/templates/tile/staged.mako" name="staged"/>
${staged.define_tiling()}
#define RANGE_LANES ${range_size // tiling.lane_columns}
#define RANGE ${range_size}

// One fp16 product of a work-group's rows with one panel of centres. For each range of RANGE centres and each row, it
// writes the least score, and a bit for each centre that is a candidate beside that one. It also writes the rows'
// |x'|^2 and |x - x'|^2 to `sizes`. Consecutive groups take the same rows, so that the cache supplies all but one.
KERNEL void fp16_filter(global const vec *restrict x, uint first_segment, uint n_features,
                        global const float *restrict origin, float scale, global const Terms *restrict terms,
                        uint n_panels, global const float *restrict constants, global const float2 *restrict bounds,
                        global vec *restrict sizes, global vec *restrict minima, global uint4 *restrict masks) {
    DECLARE_EXCHANGE
    local Slab slabs[BUFFERS];
    const uint set = get_group_id(1), own_panel = set * n_panels + get_group_id(0) % n_panels;
    const uint first_vector = get_group_id(0) / n_panels * GROUP_VECTORS, n_vectors = get_num_groups(0) / n_panels * GROUP_VECTORS;
    const uint panel_size = (n_features + SLAB - 1) / SLAB * STEPS * PANEL / COLUMNS * SUBGROUP;
    global const vec *rows = x + vector_start(first_segment * SEGMENT_VECTORS + first_vector + STAGED_VECTOR, n_features);
    vec staged_square = 0, staged_error = 0;

<%staged:staged_product n_features="n_features" terms="terms + (ulong)p * panel_size" first_panel="own_panel" end_panel="own_panel + 1">
<%def name="begin()">\
        #pragma unroll
        for (uint i = 0; i < STRIPS * LANE_COLUMNS; i++) sums[i / LANE_COLUMNS][i / OWN_COLUMNS % COLUMN_TILES][i % OWN_COLUMNS] = 0;
</%def>
<%def name="stage()">\
                    const vec offset = (value - origin[f]) * scale;  // the origin is padded with zeros
                    value = TO_11_BITS(offset, 4);
                    staged_square += value * value;
                    staged_error += (offset - value) * (offset - value);
</%def>
<%def name="finish()">\
        // The slabs are free now, and carry each row's sizes from the work-items that staged it.
        local vec *shared = (local vec *)slabs;
        FOR_PARTNERS(bit, DEPTH_LANES) {
            staged_square += from_partner(staged_square, bit);
            staged_error += from_partner(staged_error, bit);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        if (PARTNER == 0) {
            shared[(2 * stager) * GROUP_VECTORS + STAGED_VECTOR] = staged_square;
            shared[(2 * stager + 1) * GROUP_VECTORS + STAGED_VECTOR] = staged_error;
        }
        barrier(CLK_LOCAL_MEM_FENCE);

        const ulong first_centre = (ulong)p * PANEL + FIRST_LANE_COLUMN;
        UNROLL_PRODUCTS
        for (uint strip = 0; strip < STRIPS; strip++) {
            vec square = 0, error = 0, least = INFINITY, *scores = (vec *)sums[strip];
            for (uint i = 0; i < STAGERS; i++) {
                square += shared[2 * i * GROUP_VECTORS + STRIP_VECTOR(strip)];
                error += shared[(2 * i + 1) * GROUP_VECTORS + STRIP_VECTOR(strip)];
            }
            #pragma unroll
            for (uint m = 0; m < LANE_COLUMNS; m++) {
                scores[m] += constants[first_centre + m];
                least = fmin(least, scores[m]);
            }
            FOR_PARTNERS(bit, RANGE_LANES) least = fmin(least, from_partner(least, bit));

            const vec limit = least + candidate_window(least, square, error, bounds[set], n_features);
            ivec mask = 0;
            #pragma unroll
            for (uint m = 0; m < LANE_COLUMNS; m++) mask |= (scores[m] <= limit) & 1 << m;
            mask <<= PARTNER % RANGE_LANES * LANE_COLUMNS;
            FOR_PARTNERS(bit, RANGE_LANES) mask |= integers_from_partner(mask, bit);

            const uint v = first_vector + STRIP_VECTOR(strip);
            if (first_centre % RANGE == 0) {
                minima[first_centre / RANGE * n_vectors + v] = least;
                masks[first_centre / RANGE * n_vectors + v] = as_uint4(mask);
            }
            if (first_centre == 0) sizes[v] = square, sizes[n_vectors + v] = error;
        }
</%def>
</%staged:staged_product>
}

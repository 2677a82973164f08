<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
% if transposes:
typedef vec __attribute__((aligned(4))) unaligned_vec;

static inline void add_row(global real *sums, global const real *centre, vec row, vec weight) {
    *(global unaligned_vec *)sums += weight * (row - *(global const unaligned_vec *)centre);
}

% endif
// partials[p][set][k] = the sums of w (x - centres[set][k]) over the rows of partition p that have label k, and then of w:
// once, or if n_columns is 2 n_features, for each feature. Missing values are left out of both.
// This is the CPU's form, where one work-item takes a whole partition. A GPU has sum_sorted.cl.
KERNEL void sum_by_label(global const vec *restrict x, global const vec *restrict weights, uint first_segment,
                         uint n_rows, uint n_features, uint n_columns, global const int${width} *restrict labels,
                         uint pitch, global const real *restrict centres, uint n_centres, uint n_sets,
                         uint rows_per_partial, global real *restrict partials) {
    const uint p = get_global_id(0) / n_sets, set = get_global_id(0) % n_sets;
    global real *partial = partials + (ulong)get_global_id(0) * n_centres * n_columns;
    for (uint entry = 0; entry < n_centres * n_columns; entry++) partial[entry] = 0;
    centres += (ulong)set * n_centres * n_features;
    labels += (ulong)set * pitch / WIDTH;

    // Padding has weight 0, so whole vectors of rows are safe to take.
    for (uint v = p * rows_per_partial / WIDTH; v * WIDTH < min((p + 1) * rows_per_partial, n_rows); v++) {
        global const vec *rows = x + vector_start(first_segment * SEGMENT_VECTORS + v, n_features);
        const vec weight = weights[first_segment * SEGMENT_VECTORS + v];
        const int${width} label = max(labels[v], (int${width})0);
% if transposes:
        // WIDTH features of these rows are transposed, so that a vector holds one row's. No value is missing.
        for (uint done = 0; done < n_features; done += WIDTH) {
            const uint f = min(done, n_features - WIDTH);  // the last block overlaps the one before it
            const ivec is_new = LANES + (int)f >= (int)done;
            vec block[WIDTH], other[WIDTH];
            #pragma unroll
            for (uint j = 0; j < WIDTH; j++) block[j] = rows[(f + j) * TILE_VECTORS];
            #pragma unroll
            for (uint turn = 1; turn < WIDTH; turn *= 2) {
                #pragma unroll
                for (uint j = 0; j < WIDTH / 2; j++) {
                    const vec a = block[2 * j], b = block[2 * j + 1];
                    other[j] = (vec)(${", ".join(f"{name}.s{lane:x}" for name in "ab" for lane in range(0, width, 2))});
                    other[WIDTH / 2 + j] = (vec)(${", ".join(f"{name}.s{lane:x}" for name in "ab" for lane in range(1, width, 2))});
                }
                #pragma unroll
                for (uint j = 0; j < WIDTH; j++) block[j] = other[j];
            }
% for lane in range(width):
            add_row(partial + label.s${f"{lane:x}"} * n_columns + f, centres + label.s${f"{lane:x}"} * n_features + f, block[${lane}], is_new ? (vec)weight.s${f"{lane:x}"} : (vec)0);
% endfor
        }
% endif
        for (uint c = ${"n_features" if transposes else 0}; c < n_columns; c++) {
            const uint f = c < n_features ? c : c - n_features;
            const vec centre = (vec)(${", ".join(f"centres[label.s{lane:x} * n_features + f]" for lane in range(width))});
            const vec d = rows[f * TILE_VECTORS] - centre, term = d == d ? weight * (c < n_features ? d : (vec)1) : (vec)0;
% for lane in range(width):
            partial[label.s${f"{lane:x}"} * n_columns + c] += term.s${f"{lane:x}"};
% endfor
        }
    }
}

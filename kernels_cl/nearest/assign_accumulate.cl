<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
<%namespace file="/kernels_cl/nearest/metric.mako" import="direct_distances, define_distance"/>
<%namespace file="/templates/reduce.mako" import="group_sum"/>
${define_distance()}
// exact_argmin.cl, sum_by_label.cl and sum_distances.cl fused, for a few centres, which are stored row after row.
// A work-group labels one segment for one set. Each work-item then looks through all of those rows for its own sums.
// partials[segment] = the sums of every set, and then every set's distance and weight.
KERNEL void assign_accumulate(global const vec *restrict x, global const vec *restrict weights, uint first_segment,
                              uint n_rows, uint n_features, uint n_columns, global const real *restrict centres,
                              uint n_centres, uint ties_last, global int${width} *restrict labels,
                              global real *restrict partials) {
    local vec row_labels[SEGMENT_VECTORS], row_weights[SEGMENT_VECTORS];
    local real sums[GROUP];
    const uint id = get_local_id(0), segment = get_group_id(0), set = get_group_id(1), n_sums = n_centres * n_columns;
    const uint first = (first_segment + segment) * SEGMENT_VECTORS;
    centres += set * n_centres * n_features;
    labels += (set * get_num_groups(0) + segment) * SEGMENT_VECTORS;
    partials += segment * get_num_groups(1) * (n_sums + 2);

    vec distance = 0, weight = 0;
    for (uint v = id; v < SEGMENT_VECTORS; v += GROUP) {
        global const vec *rows = x + vector_start(first + v, n_features);
        vec least = REAL_MAX, best = -1;
        for (uint k = 0; k < n_centres; k++) {
${direct_distances(["rows[f * TILE_VECTORS]"], ["centres[k * n_features + f]"])}\
            const ivec better = ties_last ? q0_0 <= least : q0_0 < least;
            least = better ? q0_0 : least;
            best = better ? (vec)k : best;
        }
        row_labels[v] = best = LANES + (int)(segment * SEGMENT + v * WIDTH) < (int)n_rows ? best : (vec)-1;
        const vec w = row_weights[v] = best < 0 ? (vec)0 : weights[first + v];
        labels[v] = convert_int${width}(best);
        distance += best < 0 ? (vec)0 : w * DISTANCE(least);
        weight += w;
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    for (uint i = id; i < n_sums; i += GROUP) {
        const uint k = i / n_columns, column = i % n_columns, f = column % n_features;
        const real centre = centres[k * n_features + f];
        vec sum = 0;
        #pragma unroll 4
        for (uint v = 0; v < SEGMENT_VECTORS; v++) {
            const vec d = x[vector_start(first + v, n_features) + f * TILE_VECTORS] - centre;
            sum += row_labels[v] == (real)k${" && d == d" if missing else ""} ? row_weights[v] * (column < n_features ? d : (vec)1) : (vec)0;
        }
        partials[set * n_sums + i] = sum_lanes(sum);
    }
% for number, name in enumerate(["distance", "weight"]):
${group_sum("sums", f"sum_lanes({name})")}
    if (id == 0) partials[get_num_groups(1) * n_sums + 2 * set + ${number}] = sums[0];
% endfor
}

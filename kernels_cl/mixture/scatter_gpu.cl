<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
<%include file="/templates/exp.mako"/>
<%include file="/kernels_cl/mixture/responsibilities.mako"/>
<%namespace file="/kernels_cl/mixture/covariance_tile.mako" import="*"/>
<%
    slab = min(slab_size, group_size)
    pitch = -(-cov_tile.n_columns // 4) | 1  # an odd number of real4s spreads rows over the memory banks
    many_lanes = group_size // slab > 8  # each lane should have several rows, but prefetching them takes registers
    staged = min(128 if many_lanes else 64, max(group_size, width))
    while (staged * 4 * pitch + slab * (staged + 1)) * real_bytes > local_memory - 1024:
        staged //= 2
%>\
#define SLAB ${slab}
#define STAGED ${staged}
#define COLUMNS ${cov_tile.n_columns}
#define N_LANES (GROUP / SLAB)
#define VECS (STAGED / WIDTH)
#define LOADERS (GROUP / VECS)  // the work-items that share out the columns and components of one vec of rows
#define FOR_OWN(i, n) _Pragma("unroll") for (uint i = 0; i < (n + LOADERS - 1) / LOADERS; i++)

// Row j of a vec is staged at place j VECS + own_vec, so that neighbouring work-items write to different banks.
static inline void stage(vec values, local real *first, uint row_pitch) {
    real each[WIDTH];
    store_vec(values, 0, each);
    #pragma unroll
    for (uint j = 0; j < WIDTH; j++) first[j * VECS * row_pitch] = each[j];
}

<%def name="fetch(first_row)">\
        {
            const uint v = ${first_row} / WIDTH + own_vec;
            global const vec *values = x + vector_start(first_segment * SEGMENT_VECTORS + v, ${cov_tile.n_features});
            global const vec *score = scores + scores_start(v / SEGMENT_VECTORS, first_k, n_scores) / WIDTH + v % SEGMENT_VECTORS;
            next_max = row_max[v], next_scale = scale[v];
            FOR_OWN(i, COLUMNS) next_values[i] = values[FEATURE(min(i * LOADERS + loader, COLUMNS - 1u)) * TILE_VECTORS];
            FOR_OWN(i, SLAB) next_scores[i] = score[min(i * LOADERS + loader, n_here - 1) * SEGMENT_VECTORS];
        }
</%def>\
// With r = weight x responsibility and d = x - centre: the sums of r, r d and r d d' for one covariance tile.
// A work-group takes one tile of SLAB components. It has STAGED rows in local memory while it fetches the next.
// A work-item keeps one component's tile in registers, for one in N_LANES of those rows, and writes it
// to partials[split][lane][tile][slot][component].
KERNEL void scatter_gpu(global const vec *restrict x, uint first_segment, uint n_segments,
                        global const vec *restrict scores, uint n_scores, global const vec *restrict row_max,
                        global const vec *restrict scale, global const real *restrict centres, uint n_components,
                        global real *restrict partials) {
    local real4 staged_rows[STAGED][${pitch}];
    local real resps[SLAB][STAGED + 1];
    const uint id = get_local_id(0), tile_index = (uint)get_group_id(0) % ${cov_tile.count};
    const uint first_k = (uint)get_group_id(0) / ${cov_tile.count} * SLAB, n_here = min((uint)SLAB, n_components - first_k);
    const uint lane = id / SLAB, member = id % SLAB, k = first_k + member;
    const bool active = lane < N_LANES && member < n_here;  // the others work too, and write nothing
${define_feature("tile_index")}\
${declare_sums()}\

    const uint own_vec = id % VECS, loader = id / VECS;
    const uint n_rows = n_segments * SEGMENT, start = get_group_id(1) * STAGED, stride = get_num_groups(1) * STAGED;
    vec next_max, next_scale, next_values[(COLUMNS + LOADERS - 1) / LOADERS], next_scores[(SLAB + LOADERS - 1) / LOADERS];
${fetch("start")}\
    #pragma unroll 1
    for (uint first_row = start; first_row < n_rows; first_row += stride) {
        barrier(CLK_LOCAL_MEM_FENCE);
        FOR_OWN(i, COLUMNS) {
            const uint column = i * LOADERS + loader;
            if (column < COLUMNS) stage(next_values[i], (local real *)staged_rows[own_vec] + column, ${4 * pitch});
        }
        FOR_OWN(i, SLAB) {
            const uint m = i * LOADERS + loader;
            if (m < SLAB) stage(exp_negative_vec(next_scores[i] - next_max) * next_scale, resps[m] + own_vec, 1);
        }
${fetch("min(first_row + stride, n_rows - STAGED)")}\
        barrier(CLK_LOCAL_MEM_FENCE);

#ifdef __AMDGPU__
        #pragma unroll 1  // or AMD's compiler spills hundreds of registers
#else
        #pragma unroll ${4 if many_lanes else 7}
#endif
        for (uint first = 0; first < STAGED; first += N_LANES) {
            const bool inside = STAGED % N_LANES + GROUP % SLAB == 0 || first + lane < STAGED;
            const uint r = inside ? first + lane : 0;
            const real resp = inside ? resps[member][r] : 0;
${add_row()}\
        }
    }

${store_sums("get_group_id(1) * N_LANES + lane")}\
}

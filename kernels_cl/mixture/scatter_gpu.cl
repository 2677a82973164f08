<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
<%include file="/templates/exp.mako"/>
<%include file="/kernels_cl/mixture/responsibilities.mako"/>
<%namespace file="/kernels_cl/mixture/covariance_tile.mako" import="*"/>
<%
    slab = min(slab_size, group_size)
    n_lanes = group_size // slab
    pitch = (-(-cov_tile.n_columns // 4) | 1) * 4  # an odd number of real4s spreads rows over the memory banks
    staged = group_size
    while (staged * pitch + slab * (staged + 1)) * real_bytes > local_memory - 1024:
        staged //= 2
    loaders = group_size // staged
%>\
// With r = weight x responsibility and d = x - centre: the sums of r, r d and r d d' for one covariance tile.
// A work-group takes one tile of a slab of components, and stages ${staged} rows at a time in local memory.
// A work-item keeps one component's tile in registers, for one in ${n_lanes} of those rows, and writes it
// to partials[split][lane][tile][slot][component].
KERNEL void scatter_gpu(global const real *restrict x, uint first_segment, uint n_segments,
                        global const real *restrict scores, uint n_scores, global const real *restrict row_max,
                        global const real *restrict scale, global const real *restrict centres, uint n_components,
                        global real *restrict partials) {
    local real4 staged_rows[${staged}][${pitch // 4}];
    local real resps[${slab}][${staged + 1}];
    const uint id = get_local_id(0), tile_index = (uint)get_group_id(0) % ${cov_tile.count};
    const uint first_k = (uint)get_group_id(0) / ${cov_tile.count} * ${slab}, n_here = min(${slab}u, n_components - first_k);
    const uint lane = id / ${slab}, member = id % ${slab}, k = first_k + member;
    const bool active = lane < ${n_lanes} && member < n_here;  // the others work too, and write nothing
${define_feature("tile_index")}\
${declare_sums()}\

    const uint own_row = id % ${staged}, loader = id / ${staged};
    for (uint base = get_group_id(1) * ${staged}; base < n_segments * SEGMENT; base += get_num_groups(1) * ${staged}) {
        const uint row = base + own_row;
        global const real *values = x + row_start(first_segment * SEGMENT + row, ${cov_tile.n_features});
        global const real *score = scores + scores_start(row / SEGMENT, first_k, n_scores) + row % SEGMENT;
        // Every load is issued before the first is used, and before the barrier.
        const real own_max = row_max[row], row_scale = scale[row];
% for i in range(-(-cov_tile.n_columns // loaders)):
        const real value${i} = values[FEATURE(min(${i * loaders} + loader, ${cov_tile.n_columns - 1}u)) * TILE];
% endfor
% for i in range(-(-slab // loaders)):
        const real score${i} = ${i * loaders} + loader < n_here ? score[(${i * loaders} + loader) * SEGMENT] : -REAL_MAX;
% endfor
        barrier(CLK_LOCAL_MEM_FENCE);
% for i in range(-(-cov_tile.n_columns // loaders)):
        if (${i * loaders} + loader < ${cov_tile.n_columns}) ((local real *)staged_rows[own_row])[${i * loaders} + loader] = value${i};
% endfor
% for i in range(-(-slab // loaders)):
        if (${i * loaders} + loader < ${slab}) resps[${i * loaders} + loader][own_row] = exp_negative(score${i} - own_max) * row_scale;
% endfor
        barrier(CLK_LOCAL_MEM_FENCE);

        #pragma unroll 4
        for (uint first = 0; first < ${staged}; first += ${n_lanes}) {
% if staged % n_lanes or group_size % slab:
            const uint r = min(first + lane, ${staged - 1}u);
            const real resp = first + lane < ${staged} ? resps[member][r] : 0;
% else:
            const uint r = first + lane;
            const real resp = resps[member][r];
% endif
${add_row()}\
        }
    }

${store_sums(f"get_group_id(1) * {n_lanes} + lane")}\
}

<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
<%include file="/templates/exp.mako"/>
<%include file="/kernels_cl/mixture/responsibilities.mako"/>
<%namespace file="/kernels_cl/mixture/covariance_tile.mako" import="*"/>
<%
    slab = min(slab_size, group_size)
    n_lanes = group_size // slab
    pitch = (-(-patch.n_columns // 4) | 1) * 4  # an odd number of real4s spreads rows over the memory banks
    staged = group_size
    while (staged * pitch + slab * (staged + 1)) * real_bytes > local_memory - 1024:
        staged //= 2
    turns = group_size // staged
%>\
// With r = weight x responsibility and d = x - centre: the sums of r, r d and r d d' for one patch.
// A work-group takes one patch of a slab of components, and stages ${staged} rows at a time in local memory.
// A work-item keeps one component's patch in registers, for one in ${n_lanes} of those rows, and writes it
// to parts[split][lane][patch][slot][component].
KERNEL void scatter_gpu(global const real *restrict x, uint first_segment, uint n_segments,
                        global const real *restrict scores, uint n_scores, global const real *restrict top,
                        global const real *restrict scale, global const real *restrict centres, uint n_components,
                        global real *restrict parts) {
    local real4 tile[${staged}][${pitch // 4}];
    local real shares[${slab}][${staged + 1}];
    const uint id = get_local_id(0), number = get_group_id(0) % ${patch.count};
    const uint first_k = get_group_id(0) / ${patch.count} * ${slab}, n_here = min(${slab}u, n_components - first_k);
    const uint lane = id / ${slab}, member = id % ${slab}, k = first_k + member;
    const bool active = lane < ${n_lanes} && member < n_here;  // the others work too, and write nothing
${locate("number")}\
${declare_sums()}\

    const uint mine = id % ${staged}, turn = id / ${staged};
    for (uint base = get_group_id(1) * ${staged}; base < n_segments * SEGMENT; base += get_num_groups(1) * ${staged}) {
        const uint row = base + mine;
        global const real *values = x + row_start(first_segment * SEGMENT + row, ${patch.n_features});
        global const real *score = scores + scores_start(row / SEGMENT, first_k, n_scores) + row % SEGMENT;
        // Every load is issued before the first is used, and before the barrier.
        const real row_top = top[row], row_scale = scale[row];
% for i in range(-(-patch.n_columns // turns)):
        const real value${i} = values[FEATURE(min(${i * turns} + turn, ${patch.n_columns - 1}u)) * TILE];
% endfor
% for i in range(-(-slab // turns)):
        const real score${i} = ${i * turns} + turn < n_here ? score[(${i * turns} + turn) * SEGMENT] : -REAL_MAX;
% endfor
        barrier(CLK_LOCAL_MEM_FENCE);
% for i in range(-(-patch.n_columns // turns)):
        if (${i * turns} + turn < ${patch.n_columns}) ((local real *)tile[mine])[${i * turns} + turn] = value${i};
% endfor
% for i in range(-(-slab // turns)):
        if (${i * turns} + turn < ${slab}) shares[${i * turns} + turn][mine] = exp_negative(score${i} - row_top) * row_scale;
% endfor
        barrier(CLK_LOCAL_MEM_FENCE);

        #pragma unroll 4
        for (uint first = 0; first < ${staged}; first += ${n_lanes}) {
% if staged % n_lanes or group_size % slab:
            const uint r = min(first + lane, ${staged - 1}u);
            const real share = first + lane < ${staged} ? shares[member][r] : 0;
% else:
            const uint r = first + lane;
            const real share = shares[member][r];
% endif
${add_row()}\
        }
    }

${store_sums(f"get_group_id(1) * {n_lanes} + lane")}\
}

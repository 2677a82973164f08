<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
<%include file="/kernels_cl/mixture/responsibilities.mako"/>
<%namespace file="/kernels_cl/mixture/covariance_tile.mako" import="*"/>
<% loads, ahead = range(-(-64 * cov_tile.n_columns // group_size)), range(4) %>\
#define LOWEST(bits) popcount(((bits) - 1) & ~(bits))
#define COLUMNS ${cov_tile.n_columns}
// scatter_gpu.cl for many features, where a row seldom belongs to more than a few components. A work-group takes one
// covariance tile of `slab` components, a power of two, and stages 64 rows at a time. A work-item visits only the rows
// in its component's mask, from mask_rows.cl, and of those only one in GROUP / slab. Rows, masks and responsibilities
// are prefetched.
<%def name="read(resp, run, unread)">\
            ${resp} = ${unread} ? resps[scores_start(${run} / (SEGMENT / 64), k, n_scores) + ${run} % (SEGMENT / 64) * 64 + LOWEST(${unread})] : 0;
            ${unread} &= ${unread} - 1;
</%def>\
<%def name="fetch(run)">\
        {
            const uint next = min(${run}, n_runs - 1);
            global const real *values = x + row_start(first_segment * SEGMENT + 64 * next, ${cov_tile.n_features});
% for i in loads:
            value${i} = values[FEATURE(min((${i} * GROUP + id) / 64, COLUMNS - 1u)) * TILE + (${i} * GROUP + id) % 64];
% endfor
            next_mask = later_mask;
            later_mask = active ? masks[(ulong)min(next + (uint)get_num_groups(1), n_runs - 1) * n_components + k] & own_rows : 0;
            unread = next_mask;
% for i in ahead:
${read(f"next_resp{i}", "next", "unread")}\
% endfor
        }
</%def>\
KERNEL void scatter_sparse(global const real *restrict x, uint first_segment, uint n_segments,
                           global const real *restrict resps, uint n_scores, global const ulong *restrict masks,
                           uint slab, global const real *restrict centres, uint n_components,
                           global real *restrict partials) {
    local real4 staged_rows[64][${(-(-cov_tile.n_columns // 4) | 1)}];  // an odd number spreads rows over the memory banks
    const uint id = get_local_id(0), tile_index = (uint)get_group_id(0) % ${cov_tile.count}, n_runs = n_segments * (SEGMENT / 64);
    const uint n_lanes = GROUP / slab, lane = id / slab, k = (uint)get_group_id(0) / ${cov_tile.count} * slab + id % slab;
    const bool active = k < n_components;
    const ulong own_rows = ULONG_MAX / ((1ul << n_lanes) - 1) << lane;
${define_feature("tile_index")}\
${declare_sums()}\
    real ${", ".join(f"value{i}" for i in loads)};
    real ${", ".join(f"next_resp{i}" for i in ahead)};
    ulong next_mask, unread, later_mask = active ? masks[get_group_id(1) * n_components + k] & own_rows : 0;
${fetch("(uint)get_group_id(1)")}\
    for (uint run = get_group_id(1); run < n_runs; run += get_num_groups(1)) {
        ulong mask = next_mask, own_unread = unread;
        real ${", ".join(f"resp{i} = next_resp{i}" for i in ahead)};
        barrier(CLK_LOCAL_MEM_FENCE);
% for i in loads:
        if (${i} * GROUP + id < 64 * COLUMNS) ((local real *)staged_rows[(${i} * GROUP + id) % 64])[(${i} * GROUP + id) / 64] = value${i};
% endfor
        barrier(CLK_LOCAL_MEM_FENCE);
${fetch("run + (uint)get_num_groups(1)")}\
        while (mask) {
            const uint r = LOWEST(mask);
            const real resp = resp0;
            mask &= mask - 1;
% for i in ahead[1:]:
            resp${i - 1} = resp${i};
% endfor
${read(f"resp{ahead[-1]}", "run", "own_unread")}\
${add_row()}\
        }
    }
${store_sums("get_group_id(1) * n_lanes + lane")}\
}

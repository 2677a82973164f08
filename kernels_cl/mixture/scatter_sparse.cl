<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
<%include file="/kernels_cl/mixture/responsibilities.mako"/>
<%namespace file="/kernels_cl/mixture/covariance_tile.mako" import="*"/>
<% turns, ahead = range(-(-64 * patch.n_columns // group_size)), range(4) %>\
#define LOWEST(bits) popcount(((bits) - 1) & ~(bits))
#define COLUMNS ${patch.n_columns}
// The twin of scatter_gpu.cl for many features, where a row seldom belongs to more than a few components. A work-group
// takes one patch of `slab` components, a power of two, and stages 64 rows at a time. A work-item visits only
// the rows that mask_rows.cl has marked for its component, and of those only one in GROUP / slab. Rows, marks and
// shares are fetched well ahead.
<%def name="read(share, run, unread)">\
            ${share} = ${unread} ? shares[scores_start(${run} / (SEGMENT / 64), k, n_scores) + ${run} % (SEGMENT / 64) * 64 + LOWEST(${unread})] : 0;
            ${unread} &= ${unread} - 1;
</%def>\
<%def name="fetch(run)">\
        {
            const uint next = min(${run}, n_runs - 1);
            global const real *values = x + row_start(first_segment * SEGMENT + 64 * next, ${patch.n_features});
% for i in turns:
            value${i} = values[FEATURE(min((${i} * GROUP + id) / 64, COLUMNS - 1u)) * TILE + (${i} * GROUP + id) % 64];
% endfor
            next_marks = later_marks;
            later_marks = active ? marks[(ulong)min(next + (uint)get_num_groups(1), n_runs - 1) * n_components + k] & own_rows : 0;
            unread = next_marks;
% for i in ahead:
${read(f"next_share{i}", "next", "unread")}\
% endfor
        }
</%def>\
KERNEL void scatter_sparse(global const real *restrict x, uint first_segment, uint n_segments,
                           global const real *restrict shares, uint n_scores, global const ulong *restrict marks,
                           uint slab, global const real *restrict centres, uint n_components, global real *restrict parts) {
    local real4 tile[64][${(-(-patch.n_columns // 4) | 1)}];  // an odd number spreads rows over the memory banks
    const uint id = get_local_id(0), number = get_group_id(0) % ${patch.count}, n_runs = n_segments * (SEGMENT / 64);
    const uint n_lanes = GROUP / slab, lane = id / slab, k = get_group_id(0) / ${patch.count} * slab + id % slab;
    const bool active = k < n_components;
    const ulong own_rows = ULONG_MAX / ((1ul << n_lanes) - 1) << lane;
${locate("number")}\
${declare_sums()}\
    real ${", ".join(f"value{i}" for i in turns)};
    real ${", ".join(f"next_share{i}" for i in ahead)};
    ulong next_marks, unread, later_marks = active ? marks[get_group_id(1) * n_components + k] & own_rows : 0;
${fetch("(uint)get_group_id(1)")}\
    for (uint run = get_group_id(1); run < n_runs; run += get_num_groups(1)) {
        ulong marked = next_marks, own_unread = unread;
        real ${", ".join(f"share{i} = next_share{i}" for i in ahead)};
        barrier(CLK_LOCAL_MEM_FENCE);
% for i in turns:
        if (${i} * GROUP + id < 64 * COLUMNS) ((local real *)tile[(${i} * GROUP + id) % 64])[(${i} * GROUP + id) / 64] = value${i};
% endfor
        barrier(CLK_LOCAL_MEM_FENCE);
${fetch("run + (uint)get_num_groups(1)")}\
        while (marked) {
            const uint r = LOWEST(marked);
            const real share = share0;
            marked &= marked - 1;
% for i in ahead[1:]:
            share${i - 1} = share${i};
% endfor
${read(f"share{ahead[-1]}", "run", "own_unread")}\
${add_row()}\
        }
    }
${store_sums("get_group_id(1) * n_lanes + lane")}\
}

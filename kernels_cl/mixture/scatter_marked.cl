<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
<%include file="/templates/mixture.mako"/>
<%namespace file="/templates/patch.mako" import="*"/>
<% turns = range(-(-64 * patch.n_columns // group_size)) %>\
#define COLUMNS ${patch.n_columns}
// The twin of scatter_gpu.cl for many features, where a row seldom belongs to more than a few components. A work-group
// takes one patch of `slab` components, a power of two, and stages 64 rows at a time. A work-item visits only
// the rows that mark.cl has marked for its component, and of those only one in GROUP / slab.
<%def name="fetch(run)">\
        {
            const uint next = min(${run}, n_runs - 1);
            global const real *values = x + row_start(first_segment * SEGMENT + 64 * next, ${patch.n_features});
% for i in turns:
            value${i} = values[FEATURE(min((${i} * GROUP + id) / 64, COLUMNS - 1u)) * TILE + (${i} * GROUP + id) % 64];
% endfor
            next_marks = active ? marks[(ulong)next * n_components + k] & own_rows : 0;
        }
</%def>\
KERNEL void scatter_marked(global const real *restrict x, uint first_segment, uint n_segments,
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
    ulong next_marks;
${fetch("(uint)get_group_id(1)")}\
    for (uint run = get_group_id(1); run < n_runs; run += get_num_groups(1)) {
        global const real *own_shares = shares + scores_start(run / (SEGMENT / 64), k, n_scores) + run % (SEGMENT / 64) * 64;
        ulong marked = next_marks;
        real next_share = marked ? own_shares[63 - clz(marked)] : 0;
        barrier(CLK_LOCAL_MEM_FENCE);
% for i in turns:
        if (${i} * GROUP + id < 64 * COLUMNS) ((local real *)tile[(${i} * GROUP + id) % 64])[(${i} * GROUP + id) / 64] = value${i};
% endfor
        barrier(CLK_LOCAL_MEM_FENCE);
${fetch("run + (uint)get_num_groups(1)")}\
        while (marked) {
            const uint r = 63 - clz(marked);
            const real share = next_share;
            marked ^= 1ul << r;
            if (marked) next_share = own_shares[63 - clz(marked)];
${add_row()}\
        }
    }
${store_sums("get_group_id(1) * n_lanes + lane")}\
}

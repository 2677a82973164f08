<%include file="/templates/real.mako"/>
<%namespace file="/templates/reduce.mako" import="compensated_add"/>
// totals[first_total + c] += sum over p of partials[p][c], in a fixed order. If `fresh`, it starts from 0.
// Each total is a pair (high, low) that holds twice the digits of a real. A work-group takes `span` columns,
// a power of two, and its work-items divide the rows among them.
KERNEL void add_partial_sums(global const real *partials, uint n_rows, uint n_columns, uint span,
                             global real *totals, uint first_total, uint fresh) {
    const uint id = get_local_id(0), column = get_group_id(0) * span + id % span;
    real high = 0, low = 0;
    if (column < n_columns) {
        #pragma unroll 8
        for (uint p = id / span; p < n_rows; p += GROUP / span)
            ${compensated_add("high", "low", "partials[(ulong)p * n_columns + column]")}
    }
% if group_size > 1:
    local real highs[GROUP], lows[GROUP];
    for (uint stride = GROUP / 2; stride >= span; stride /= 2) {
        highs[id] = high;
        lows[id] = low;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (id < stride) {
            ${compensated_add("high", "low", "highs[id + stride]")}
            low += lows[id + stride];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
% endif
    if (id < span && column < n_columns) {
        global real *total = totals + 2 * ((ulong)first_total + column);
        if (!fresh) {
            ${compensated_add("high", "low", "total[0]")}
            low += total[1];
        }
        total[0] = high;
        total[1] = low;
    }
}

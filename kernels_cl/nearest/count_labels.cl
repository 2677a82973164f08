<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
// counts[k] += the number of rows that have the label k. Integers add up to the same in any order.
KERNEL void count_labels(global const int *labels, global uint *counts) {
    for (uint row = get_group_id(0) * SEGMENT + get_local_id(0); row < (get_group_id(0) + 1) * SEGMENT; row += GROUP)
        if (labels[row] >= 0) atomic_inc(counts + labels[row]);
}

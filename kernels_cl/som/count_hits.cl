<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
// hits[u] += the number of rows whose BMU is u. Integers add up to the same in any order.
KERNEL void count_hits(global const int *labels, global uint *hits) {
    for (uint row = get_group_id(0) * SEGMENT + get_local_id(0); row < (get_group_id(0) + 1) * SEGMENT; row += GROUP)
        if (labels[row] >= 0) atomic_inc(hits + labels[row]);
}

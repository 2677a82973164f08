<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
// Stream compaction: `kept` gets the flagged entries of `list`, in order, and `total` their number.
// A work-group takes a segment s, which has counts[s] flags.
KERNEL void compact(global const uint *restrict list, uint n, global const uint *restrict flags,
                    global const uint *restrict counts, global uint *restrict kept, global uint *restrict total) {
    local uint earlier[GROUP], within[GROUP];
    const uint own = get_local_id(0), first = get_group_id(0) * SEGMENT + own * (SEGMENT / GROUP);
    const uint end = min(first + SEGMENT / GROUP, n);
    uint before = 0, count = 0;
    for (uint s = own; s < get_group_id(0); s += GROUP) before += counts[s];
    for (uint k = first; k < end; k++) count += flags[k];
    earlier[own] = before;
    within[own] = count;
    barrier(CLK_LOCAL_MEM_FENCE);
    uint place = 0;
    for (uint other = 0; other < GROUP; other++) place += earlier[other] + (other < own ? within[other] : 0);
    for (uint k = first; k < end; k++)
        if (flags[k]) kept[place++] = list[k];
    if (get_global_id(0) == get_global_size(0) - 1) *total = place;
}

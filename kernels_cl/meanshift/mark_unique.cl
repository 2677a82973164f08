<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
<%namespace file="/templates/reduce.mako" import="group_sum"/>
// After hash_insert: parents[row] = the row that holds its slot, which represents all rows equal to it. slots[k]
// becomes 1 if row list[k] is such a representative and 0 if not, and counts[s] their number in segment s of the list.
KERNEL void mark_unique(global const uint *restrict list, uint n, uint flip, global const uint *restrict table,
                        global uint *restrict slots, global uint *restrict parents, global uint *restrict counts) {
    local uint sums[GROUP];
    const uint first = get_group_id(0) * SEGMENT;
    uint count = 0;
    for (uint k = first + get_local_id(0); k < min(first + SEGMENT, n); k += GROUP) {
        const uint i = list[k], slot = slots[k], parent = slot == UINT_MAX ? i : (table[slot] ^ flip) - 1;
        parents[i] = parent;
        count += slots[k] = slot != UINT_MAX && parent == i;
    }
${group_sum("sums", "count")}
    if (get_local_id(0) == 0) counts[get_group_id(0)] = sums[0];
}

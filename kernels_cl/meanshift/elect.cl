<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
<%namespace file="/templates/reduce.mako" import="group_sum"/>
// After enlist: leaders[row] = the row that holds its slot. slots[k] becomes 1 if row list[k] leads and 0 if not,
// and counts[s] the number of leaders in segment s of the list.
KERNEL void elect(global const uint *restrict list, uint n, uint flip, global const uint *restrict table,
                  global uint *restrict slots, global uint *restrict leaders, global uint *restrict counts) {
    local uint sums[GROUP];
    const uint first = get_group_id(0) * SEGMENT;
    uint count = 0;
    for (uint k = first + get_local_id(0); k < min(first + SEGMENT, n); k += GROUP) {
        const uint i = list[k], slot = slots[k], leader = slot == UINT_MAX ? i : (table[slot] ^ flip) - 1;
        leaders[i] = leader;
        count += slots[k] = slot != UINT_MAX && leader == i;
    }
${group_sum("sums", "count")}
    if (get_local_id(0) == 0) counts[get_group_id(0)] = sums[0];
}

<%include file="/templates/real.mako"/>
<% words = -(-group_size // 32) %>\
#define RUN ${run}
#define RANGE ${range_size}
// A stable counting sort of each RUN rows by label, separately for each RANGE of labels. positions[set][row] = the
// range's number x RUN + the row's position among its rows; ends[set][run][k] = the position after label k's last row.
% if lists_members:
// In place of the positions it gives their inverse: members[run][range][position] = the row within the run.
% endif
// Rows are taken GROUP at a time, and those with one label find their order from a shared mask of bits.
KERNEL void sort_labels(global const int *restrict labels, uint pitch, uint n_centres, uint n_ranges,
                        global ${"ushort *restrict members" if lists_members else "uint *restrict positions"}, global ushort *restrict ends) {
    local uint masks[RANGE * ${words}], counts[RANGE], totals[GROUP];
    const uint id = get_local_id(0), run = get_group_id(0) / n_ranges, range = get_group_id(0) % n_ranges;
    const ulong first = (ulong)get_group_id(1) * pitch + run * RUN + id;
    for (uint i = id; i < RANGE * ${words}; i += GROUP) masks[i] = 0;
    for (uint i = id; i < RANGE; i += GROUP) counts[i] = 0;

    uint ks[RUN / GROUP], ranks[RUN / GROUP];
    for (uint batch = 0; batch < RUN / GROUP; batch++) {
        const int inside = run * RUN + batch * GROUP < pitch, label = inside ? labels[first + batch * GROUP] : -1;
% if not lists_members:
        if (inside && label < 0 && range == 0) positions[first + batch * GROUP] = UINT_MAX;
% endif
        ks[batch] = label - range * RANGE;
    }
    for (uint batch = 0; batch < RUN / GROUP; batch++) {
        const uint k = ks[batch];
        uint before = 0, all = 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (k < RANGE) atomic_or(masks + id / 32 * RANGE + k, 1u << id % 32);
        barrier(CLK_LOCAL_MEM_FENCE);
        if (k < RANGE) {
            for (uint word = 0; word < ${words}; word++) {
                const uint bits = masks[word * RANGE + k];
                all += popcount(bits);
                before += popcount(word < id / 32 ? bits : word == id / 32 ? bits & ((1u << id % 32) - 1) : 0);
            }
            ranks[batch] = counts[k] + before;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        if (k < RANGE && before == 0) {
            counts[k] += all;
            for (uint word = 0; word < ${words}; word++) masks[word * RANGE + k] = 0;
        }
    }

    // Counts become starts.
    const uint first_k = id * (RANGE / GROUP);
    uint start = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint k = first_k; k < first_k + RANGE / GROUP; k++) start += counts[k];
    const uint own = start;
    for (uint stride = 1; stride < GROUP; stride *= 2) {
        totals[id] = start;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (id >= stride) start += totals[id - stride];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    start -= own;
    ends += ((ulong)get_group_id(1) * (get_num_groups(0) / n_ranges) + run) * n_centres + range * RANGE;
    for (uint k = first_k; k < first_k + RANGE / GROUP; k++) {
        const uint count = counts[k];
        counts[k] = start;
        start += count;
        if (range * RANGE + k < n_centres) ends[k] = start;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint batch = 0; batch < RUN / GROUP; batch++)
% if lists_members:
        if (ks[batch] < RANGE) members[(ulong)get_group_id(0) * RUN + counts[ks[batch]] + ranks[batch]] = batch * GROUP + id;
% else:
        if (ks[batch] < RANGE) positions[first + batch * GROUP] = range * RUN + counts[ks[batch]] + ranks[batch];
% endif
}

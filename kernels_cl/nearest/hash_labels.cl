<%include file="/templates/real.mako"/>
// Adds 64 bits of a hash of each row's number and label to `fingerprint`, which tells whether any label has changed
// since the last pass without keeping them. Integers add up to the same in any order.
static inline uint4 mix_bits(uint4 h) {
    h = (h ^ h >> 16) * 0x7feb352du;
    h = (h ^ h >> 15) * 0x846ca68bu;
    return h ^ h >> 16;
}

KERNEL void hash_labels(global const uint4 *restrict labels, uint n_fours, uint first_row, global uint *restrict fingerprint) {
    local uint2 sums[GROUP];
    const uint id = get_local_id(0), per_group = (n_fours + (uint)get_num_groups(0) - 1) / (uint)get_num_groups(0);
    uint4 first = 0, second = 0;
    for (uint i = get_group_id(0) * per_group + id; i < min((uint)(get_group_id(0) + 1) * per_group, n_fours); i += GROUP) {
        const uint4 row = first_row + 4 * i + (uint4)(0, 1, 2, 3), hash = mix_bits(row * 0x9e3779b9u + labels[i]);
        first += hash;
        second += mix_bits(hash ^ row);
    }
    uint2 sum = (uint2)(first.s0 + first.s1 + first.s2 + first.s3, second.s0 + second.s1 + second.s2 + second.s3);
    sums[id] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (id > 0) return;
    for (uint other = 1; other < GROUP; other++) sum += sums[other];
    atomic_add(fingerprint, sum.s0);
    atomic_add(fingerprint + 1, sum.s1);
}

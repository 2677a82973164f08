<%include file="/templates/real.mako"/>
<%include file="/templates/philox.mako"/>
// order = `count` entries, from `start` on, of a random permutation of 0 to n - 1. A Feistel network permutes the
// numbers of 2 half_bits bits, and is repeated until the result is below n (cycle walking).
KERNEL void permute(ulong seed, uint n, uint half_bits, uint start, uint count, uint per_item, global uint *order) {
    const uint mask = (1u << half_bits) - 1, first = get_global_id(0) * per_item;
    for (uint i = first; i < min(first + per_item, count); i++) {
        uint value = start + i;
        do {
            uint left = value >> half_bits, right = value & mask;
            for (uint round_number = 0; round_number < 6; round_number++) {
                const uint mixed = left ^ (philox(seed, 0, 8 * right + round_number).x & mask);
                left = right;
                right = mixed;
            }
            value = left << half_bits | right;
        } while (value >= n);
        order[i] = value;
    }
}

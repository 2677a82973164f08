<%include file="/templates/real.mako"/>
// A weighted radix select: found[first + j] = the least value in row j of `squared` such that the counts of the values
// up to it reach `rank`. Non-negative reals are ordered as their bits are. A work-group takes a row.
<% bits = "uint" if real == "float" else "ulong" %>\
#define DIGIT ${8 if gpu else 11}
#define BINS (1 << DIGIT)

KERNEL void radix_select(global const ${bits} *restrict squared, uint pitch, global const uint *restrict counts, uint n,
                         uint rank, uint first, global ${bits} *restrict found) {
    local uint histogram[BINS];
    global const ${bits} *values = squared + (ulong)get_group_id(0) * pitch;
    ${bits} prefix = 0;
    for (uint bits_left = ${8 * real_bytes - 1}; bits_left > 0;) {
        const uint shift = bits_left > DIGIT ? bits_left - DIGIT : 0;
        for (uint bin = get_local_id(0); bin < BINS; bin += GROUP) histogram[bin] = 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        #pragma unroll 4
        for (uint k = get_local_id(0); k < n; k += GROUP) {
            const ${bits} digit = (values[k] ^ prefix) >> shift;
            if (digit < 1u << (bits_left - shift))
                ${"atomic_add(histogram + digit, counts[k])" if gpu else "histogram[digit] += counts[k]"};
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        uint digit = 0;
        for (; histogram[digit] < rank; digit++) rank -= histogram[digit];
        prefix |= (${bits})digit << shift;
        bits_left = shift;
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (get_local_id(0) == 0) found[first + get_group_id(0)] = prefix;
}

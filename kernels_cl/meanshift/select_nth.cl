<%include file="/templates/real.mako"/>
// found[first + j] = the least value in row j of `squared` such that the counts of the values up to it add up to
// `wanted`. Non-negative reals are ordered as their bits are, so a work-group finds it digit by digit.
<% bits = "uint" if real == "float" else "ulong" %>\
#define DIGIT ${8 if gpu else 11}
#define BINS (1 << DIGIT)

KERNEL void select_nth(global const ${bits} *restrict squared, uint pitch, global const uint *restrict counts, uint n,
                       uint wanted, uint first, global ${bits} *restrict found) {
    local uint histogram[BINS];
    global const ${bits} *values = squared + (ulong)get_group_id(0) * pitch;
    ${bits} known = 0;
    for (uint unknown = ${8 * real_bytes - 1}; unknown > 0;) {
        const uint shift = unknown > DIGIT ? unknown - DIGIT : 0;
        for (uint bin = get_local_id(0); bin < BINS; bin += GROUP) histogram[bin] = 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        #pragma unroll 4
        for (uint k = get_local_id(0); k < n; k += GROUP) {
            const ${bits} digit = (values[k] ^ known) >> shift;
            if (digit < 1u << (unknown - shift))
                ${"atomic_add(histogram + digit, counts[k])" if gpu else "histogram[digit] += counts[k]"};
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        uint digit = 0;
        for (; histogram[digit] < wanted; digit++) wanted -= histogram[digit];
        known |= (${bits})digit << shift;
        unknown = shift;
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (get_local_id(0) == 0) found[first + get_group_id(0)] = known;
}

<%include file="/templates/real.mako"/>
<%include file="/kernels_cl/summaries/keys.mako"/>
<%namespace file="/kernels_cl/summaries/count_keys.mako" import="count_below"/>
#define BITS ${4 if gpu else 2}  // of the answer, in each pass
#define PIVOTS ((1 << BITS) - 1)
#define SIGNED(offset) ((ireal)((offset) ^ ((ureal)KEY_MAX + 1)))  // the key that lies so far above the least
// Exact medians, by selection: middles[column][r] = the two middle values among the keys of ranges[r], which are one
// value if their number is odd, and NaN if there is none. Missing values are left out. A work-group takes one range of
// one column. Each pass counts the keys below evenly spaced pivots, which gives the next bits of the lower middle key.
// Nothing is moved, so ties cost nothing, and ranges may overlap.
KERNEL void select_middles(global const ivec *restrict all_keys, ulong column_vectors, global const uint2 *restrict ranges,
                           global real2 *restrict middles) {
% if group_size > 1:
    local uint totals[PIVOTS];
% endif
    local ireal least[2][GROUP];
    global const ivec *keys = all_keys + get_group_id(1) * column_vectors;
    const uint2 range = ranges[get_group_id(0)];
${count_below("present", "1", "INFINITE_KEY + 1")}\
    const uint n = present[0], rank = (n - 1) / 2;

    // The middle key is from `low` to `last`. So many keys are below the one, and up to the other.
    ureal low = 0, last = ~(ureal)0;
    uint n_below = 0, n_up_to = n;
    for (int shift = 8 * sizeof(real) - BITS; shift >= 0 && n_up_to - n_below > 1; shift -= BITS) {
${count_below("below", "PIVOTS", "SIGNED(low + ((ureal)(j + 1) << shift))")}\
        uint digit = 0;
        #pragma unroll
        for (uint j = 0; j < PIVOTS; j++) {
            digit += below[j] <= rank;
            n_below = below[j] <= rank ? below[j] : n_below;
            n_up_to = below[j] > rank ? min(below[j], n_up_to) : n_up_to;
        }
        low += (ureal)digit << shift;
        last = low + (((ureal)1 << shift) - 1);
    }

    // It is the least key there. Unless it is tied with the next, that is the least beyond.
    ivec inside = KEY_MAX, beyond = KEY_MAX;
    for (uint v = range.s0 + get_local_id(0); v < range.s1; v += GROUP) {
        const ivec some = keys[v];
        inside = some >= (ivec)SIGNED(low) && some < inside ? some : inside;
        beyond = some > (ivec)SIGNED(last) && some < beyond ? some : beyond;
    }
% for number, name in enumerate(("inside", "beyond")):
    least[${number}][get_local_id(0)] = ${"min(" * (width - 1)}${name}.s0${"".join(f", {name}.s{lane:x})" for lane in range(1, width))};
% endfor
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) == 0) {
        ireal lower = KEY_MAX, next = KEY_MAX;
        for (uint i = 0; i < GROUP; i++) lower = min(lower, least[0][i]), next = min(next, least[1][i]);
        middles[get_group_id(1) * get_num_groups(0) + get_group_id(0)] = (real2)(value_of(lower), value_of(n_up_to > n / 2 ? lower : next));
    }
}

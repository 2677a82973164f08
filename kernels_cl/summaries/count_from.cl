<%include file="/templates/real.mako"/>
<%include file="/kernels_cl/summaries/keys.mako"/>
<%namespace file="/kernels_cl/summaries/count_keys.mako" import="count_below"/>
// counts_from[r] = how many values among the keys of ranges[r] exceed `level`, or reach it if it `is_included`.
KERNEL void count_from(global const ivec *restrict all_keys, ulong first_vector, global const uint2 *restrict ranges,
                       real level, uint is_included, global uint *restrict counts_from) {
% if group_size > 1:
    local uint totals[2];
% endif
    global const ivec *keys = all_keys + first_vector;
    const uint2 range = ranges[get_group_id(0)];
${count_below("below", "2", "j ? INFINITE_KEY + 1 : KEY_OF(level, as_ireal(level)) + !is_included")}\
    if (get_local_id(0) == 0) counts_from[get_group_id(0)] = below[1] - below[0];
}

## Leaves the work-group's total of `value` in sums[0], where `sums` is a local array of GROUP reals.
## Every work-item must call it; only the first may read the result.
<%def name="group_sum(sums, value)">\
    ${sums}[get_local_id(0)] = ${value};
% if group_size > 1:
    for (uint stride = GROUP / 2; stride > 0; stride /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (get_local_id(0) < stride) ${sums}[get_local_id(0)] += ${sums}[get_local_id(0) + stride];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
% endif
</%def>

## Adds `value` to `high`, and what that addition rounds away to `low` (Knuth's two-sum).
<%def name="compensated_add(high, low, value)">\
{
    const real term = ${value}, rounded = ${high} + term, kept = rounded - ${high};
    ${low} += (${high} - (rounded - kept)) + (term - kept);
    ${high} = rounded;
}\
</%def>

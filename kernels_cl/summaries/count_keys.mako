## Declares `below`: for each of `n` pivots, how many of the keys in vectors range.s0 to range.s1 are less than it. `pivot`
## is an expression in j. `totals` is a local array of at least n uints. Every work-item must call this, and gets them all.
<%def name="count_below(below, n, pivot)">\
        uint ${below}[${n}];
        {
            ivec counts[${n}] = {0};
            #pragma unroll ${"2" if gpu else "4"}
            for (uint v = range.s0 + get_local_id(0); v < range.s1; v += GROUP) {
                const ivec some = keys[v];
                #pragma unroll
                for (uint j = 0; j < ${n}; j++) counts[j] -= some < (ivec)(${pivot});
            }
<% own = " + ".join(f"counts[j].s{lane:x}" for lane in range(width)) %>\
% if group_size == 1:
            for (uint j = 0; j < ${n}; j++) ${below}[j] = ${own};
% else:
            for (uint j = get_local_id(0); j < ${n}; j += GROUP) totals[j] = 0;
            barrier(CLK_LOCAL_MEM_FENCE);
            #pragma unroll
            for (uint j = 0; j < ${n}; j++) atomic_add(totals + j, (uint)(${own}));
            barrier(CLK_LOCAL_MEM_FENCE);
            #pragma unroll
            for (uint j = 0; j < ${n}; j++) ${below}[j] = totals[j];
            barrier(CLK_LOCAL_MEM_FENCE);
% endif
        }
</%def>

<%include file="/templates/real.mako"/>
<%include file="/kernels_cl/similarity/strength.mako"/>
#define LEVELS ${n_levels}
// counts[row][level] = how many of a block's scores in that row reach levels[row][level], which descend.
// A group takes one row.
KERNEL void count_reaching(global const real *restrict scores, uint n_columns, global const real *restrict levels,
                           global uint *restrict counts) {
    local uint totals[LEVELS];
    const uint row = get_group_id(0), item = get_local_id(0);
    scores += (ulong)row * n_columns;
    levels += (ulong)row * LEVELS;
    for (uint level = item; level < LEVELS; level += GROUP) totals[level] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint column = item; column < n_columns; column += GROUP)
        for (uint level = LEVELS; level-- > 0 && STRENGTH(scores[column]) >= levels[level];) atomic_inc(totals + level);
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint level = item; level < LEVELS; level += GROUP) counts[(ulong)row * LEVELS + level] = totals[level];
}

## What the kernels share that take queries through a window of leaves. clcluster/neighbors/search.py has the method.
## A work-item has a `pack` of queries, which share each load of a row. A query's reach is the sum of TERMs of its
## k-th neighbour so far, and `farthest` is that one's index.

<%def name="define_packs()">\
#define LEAF ${leaf}
#define PACK ${pack}
% if pack == 1:
#define ANY(condition) (condition)
#define WHERE(condition, bits) ((condition) ? (bits) : 0)
#define from_indices(indices) (indices)
typedef real pack;
typedef ireal ipack;
typedef int index_pack;
% else:
<% integers = f"{'int' if real == 'float' else 'long'}{pack}" %>\
#define ANY(condition) any_of(condition)
#define WHERE(condition, bits) ((condition) & (ireal)(bits))
#define from_indices convert_${integers}
typedef ${real}${pack} pack;
typedef ${integers} ipack;
typedef int${pack} index_pack;

static inline int any_of(ipack condition) {
    return (${" | ".join(f"condition.s{lane:x}" for lane in range(pack))}) != 0;
}
% endif
</%def>

## The queries are `n_places` places in leaves, from `first_place` on. The window of a leaf of queries is `n_window`
## leaves of rows, from `first_offset` leaves after its home. After the last leaf comes the first.
<%def name="parameters()">\
global const real *restrict queries, global const uint *restrict homes, uint first_place, uint n_places,
    global pack *restrict reaches, global index_pack *restrict farthest, uint n_features, uint n_leaves, uint first_offset, uint n_window\
</%def>

<%def name="bound_parameters()">\
global const real *restrict centres, global const float *restrict extents, global const uint2 *restrict groups,
    global const real2 *restrict shells, global const int *restrict lowest_indices\
</%def>

<%def name="load_pack()">\
    if (get_global_id(0) * PACK >= n_places) return;
    const uint place = first_place + get_global_id(0) * PACK, first_leaf = (homes[place / LEAF] + first_offset) % n_leaves;
    global const pack *own = (global const pack *)(queries + (ulong)(place / LEAF) * n_features * LEAF + place % LEAF);
    pack reach = reaches[place / PACK];
    if (!ANY(reach >= 0)) return;
</%def>

## Runs the body for each `leaf`, at `offset` in the window, that may hold a neighbour. A leaf's rows lie in a shell
## about its group's centre, so by the triangle inequality none is nearer to a query than that shell is.
## groups[leaf] = its group, and the leaf after that group's last.
<%def name="each_leaf_in_reach()">\
    const real rounding = (n_features + 8) * REAL_EPSILON;
    for (uint offset = 0, leaf = first_leaf; offset < n_window; leaf = leaf == n_leaves ? 0 : leaf) {
        const uint2 group = groups[leaf];
        global const real *centre = centres + (ulong)group.s0 * n_features;
        pack sum = 0;
        #pragma unroll 4
        for (uint f = 0; f < n_features; f++) {
            const pack d = own[f * (LEAF / PACK)] - centre[f];
            sum += TERM(d);
        }
        const pack apart = ROOT(sum);
        const uint end = min(group.s1, leaf + n_window - offset);
        const pack beyond = GREATER(apart * (1 - rounding) - extents[group.s0] * (1 + rounding), (pack)0);
        if (!ANY(TERM(beyond) * (1 - rounding) <= reach)) offset += end - leaf, leaf = end;  // the whole group
        for (; leaf < end; leaf++, offset++) {
            const real2 shell = shells[leaf];
            const pack gap = GREATER(GREATER(apart - shell.s1, shell.s0 - apart) - rounding * (apart + shell.s1), (pack)0);
            // A query that has k copies of itself can only gain one of a lower index.
            const ipack may_gain = reach > 0 || from_indices(farthest[place / PACK]) > lowest_indices[leaf];
            if (!ANY(TERM(gap) * (1 - rounding) <= reach && may_gain)) continue;
${caller.body()}\
        }
    }
</%def>

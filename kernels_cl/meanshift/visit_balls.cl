<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
<%include file="/kernels_cl/meanshift/pack.mako"/>
% if job == "gaussian":
<%include file="/templates/exp.mako"/>
% endif
<%namespace file="/kernels_cl/meanshift/leaf.mako" import="at, pull"/>
<%namespace file="/kernels_cl/meanshift/sweep.mako" import="declare_stage, each_feature, point, own_column, add_distances"/>
<%namespace file="/kernels_cl/meanshift/origin.mako" import="origin"/>
// The jobs of kernels_cl/meanshift/boxes.mako, for any number of features, on the leaves that `enclose` made. They come in
// bundles of LEAF, and those whose balls are out of reach are passed over, as are those that sift.cl has ruled out.
// With u = p - anchor and y = x - anchor, a tight leaf's distances are |u|^2 + |y|^2 - 2 u.y, at half the cost. Near
// the edge of reach no term is far above reach2, so nothing cancels; and for whole numbers it is exact.
// Balls bound little among many features, so these come in rounds of `span`, and after each a seed gives up a tight
// leaf whose points are all out of reach already.
// Part number get_group_id(1) takes every n_stripes-th bundle, and every n_slices-th leaf of it, and writes row
// part * pitch + k of `sums`: the sum of weights, and then, unless that is 0, the sums about the seed's origin.
<% members = range(leaf) %>\

KERNEL void visit_balls(global const real *restrict seeds, uint n, uint n_features, global const real *restrict points,
                        global const real *restrict weights, global const real *restrict anchors,
                        global const real *restrict norms, global const real *restrict centres,
                        global const real *restrict radii, global const ulong *restrict hints, uint hint_pitch,
                        uint n_leaves, uint span, uint n_stripes, real reach2, real falloff,
                        real grid, uint pitch, global real *restrict sums) {
${declare_stage(anchored=True)}\
% if gpu:
    // A work-item votes for work by storing its number plus 1.
    local uint leaf_votes[LEAF];
    for (uint m = get_local_id(0); m < LEAF; m += GROUP) leaf_votes[m] = 0;
% if job != "top":
    local uint sum_vote;
    if (get_local_id(0) == 0) sum_vote = 0;
% endif
% endif
    const uint k = get_global_id(0) * PACK_WIDTH, part = get_group_id(1), n_slices = get_num_groups(1) / n_stripes;
    global const real *own = seeds + row_start(k, n_features);
    global real *result = sums + row_start((ulong)part * pitch + k, ${1 if job == "top" else "n_features + 1"});
    const real reach = sqrt(reach2), margin = 1 + (real)n_features / (1 << 21) + (real)1 / 1024;  // for rounding
    pack w = 0;
    for (uint bundle = part % n_stripes; bundle * LEAF < n_leaves; bundle += n_stripes) {
        const uint n_members = min((uint)LEAF, n_leaves - bundle * LEAF);
        const ulong hint = k >= n ? 0 : hint_pitch ? hints[(ulong)bundle * hint_pitch + k / 64] : ULONG_MAX;
        ulong touched = 0;
        {
            global const real *centre = centres + (ulong)bundle * n_features * LEAF, *radius = radii + bundle * LEAF;
            pack ${", ".join(f"q{m} = 0" for m in members)};
${add_distances("centre", "hint")}\
% for m in members:
            const real bound${m} = (reach + ${at("radius", m)}) * margin;
            touched |= (ulong)(any_lane(q${m} <= bound${m} * bound${m}) != 0) << ${m};
% endfor
            touched &= hint;
        }
% if gpu:
        for (uint member = part / n_stripes; member < n_members; member += n_slices)
            if (touched >> member & 1) leaf_votes[member] = bundle + 1;
        barrier(CLK_LOCAL_MEM_FENCE);
% endif
        for (uint member = part / n_stripes; member < n_members; member += n_slices) {
            int near = touched >> member & 1;
            if (${"leaf_votes[member] != bundle + 1" if gpu else "!near"}) continue;
            const ulong leaf = bundle * LEAF + member;
            global const real *y = points + leaf * n_features * LEAF, *anchor = anchors + leaf * n_features;
            global const real *weight = weights + leaf * LEAF, *norm = norms + leaf * ((n_features + span - 1) / span) * LEAF;
            pack ${", ".join(f"q{m} = 0" for m in members)};
            if (norm[0] < 0) {
${add_distances("y", "near")}\
            } else {
                pack length2 = 0;
                for (uint begin = 0; begin < n_features; begin += span) {
                    const uint stop = min(begin + span, n_features);
% for first in range(0, leaf, at_once):
<%call expr="each_feature('y', 'near', 'anchor', 'begin', 'stop')">\
                    const pack u = ${own_column()} - base;
% if first == 0:
                    length2 += u * u;
% endif
% for m in range(first, first + at_once):
                    q${m} += u * ${point(m)};
% endfor
</%call>\
% endfor
                    if (near && stop < n_features) {
                        pack least = REAL_MAX;
% for m in members:
                        least = lesser(least, ${at("norm", m)} - 2 * q${m});
% endfor
                        near = any_lane(length2 + least <= reach2 * (16 * margin - 15));
                        norm += LEAF;
                    }
                }
% for m in members:
                q${m} = length2 + ${at("norm", m)} - 2 * q${m};
% endfor
            }
            pack added = 0;
            if (near) {
% for m in members:
                q${m} = ${pull(f"q{m}", capture(at, "weight", m))};
                added = ${f"greater(added, q{m})" if job == "top" else f"added + q{m}"};
% endfor
            }
% if job == "top":
            w = greater(w, added);
% else:
            const int adding = any_lane(added > 0), begun = any_lane(w > 0);
            w += added;
% if gpu:
            if (adding) sum_vote = leaf + 1;
            barrier(CLK_LOCAL_MEM_FENCE);
            if (sum_vote != leaf + 1) continue;
% endif
<%call expr="each_feature('y', 'adding', 'anchor')">\
                global pack *target = (global pack *)(result + (f + 1) * TILE);
                const pack earlier = begun ? *target : (pack)0;
                const pack u = ${origin(capture(own_column))} - base;
                pack sum0 = 0, sum1 = 0;
% for m in members:
                sum${m % 2} += q${m} * (${point(m)}${" - u" if job == "gaussian" else ""});
% endfor
                *target = earlier + (sum0 + sum1${" - added * u" if job == "flat" else ""});
</%call>\
% endif
        }
    }
    if (k < n) *(global pack *)result = w;
}

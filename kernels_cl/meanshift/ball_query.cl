<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
<%include file="/kernels_cl/meanshift/pack.mako"/>
% if query == "gaussian":
<%include file="/templates/exp.mako"/>
% endif
<%namespace file="/kernels_cl/meanshift/leaf.mako" import="at, kernel_weight"/>
<%namespace file="/kernels_cl/meanshift/feature_loop.mako" import="declare_stage, each_feature, point, own_column, add_distances"/>
<%namespace file="/kernels_cl/meanshift/origin.mako" import="origin"/>
// The queries "flat", "gaussian" and "max" of kd_traverse.mako, for any number of features. A branch is LEAF leaves.
// A leaf is pruned if its ball (ball_bounds.cl) is beyond the cutoff, or if fp16_prefilter.cl has ruled it out.
// With u = p - anchor and y = x - anchor, a tight leaf's distances are |u|^2 + |y|^2 - 2 u.y, at half the cost. Near
// the cutoff no term is far above cutoff2, so nothing cancels; and for whole numbers it is exact.
// Balls prune little among many features, so after every `interval` features a seed abandons a tight leaf whose partial
// distances are all beyond the cutoff.
// Partition get_group_id(1) takes every n_stripes-th branch, and every n_slices-th leaf of it. Its row of `sums`,
// partition * pitch + k, is the sum of weights and, unless that is 0, the sums about the origin of origin.mako.
<% members = range(leaf) %>\

KERNEL void ball_query(global const real *restrict seeds, uint n, uint n_features, global const real *restrict points,
                       global const real *restrict weights, global const real *restrict anchors,
                       global const real *restrict norms, global const real *restrict centres,
                       global const real *restrict radii, global const ulong *restrict candidates, uint candidate_pitch,
                       uint n_leaves, uint interval, uint n_stripes, real cutoff2, real falloff, real grid, uint pitch,
                       global real *restrict sums) {
${declare_stage(anchored=True)}\
% if gpu:
    // A work-item votes for work by storing its number plus 1.
    local uint leaf_votes[LEAF];
    for (uint m = get_local_id(0); m < LEAF; m += GROUP) leaf_votes[m] = 0;
% if query != "max":
    local uint sum_vote;
    if (get_local_id(0) == 0) sum_vote = 0;
% endif
% endif
    const uint k = get_global_id(0) * PACK_WIDTH, partition = get_group_id(1), n_slices = get_num_groups(1) / n_stripes;
    global const real *own = seeds + row_start(k, n_features);
    global real *result = sums + row_start((ulong)partition * pitch + k, ${1 if query == "max" else "n_features + 1"});
    const real cutoff = sqrt(cutoff2), margin = 1 + (real)n_features / (1 << 21) + (real)1 / 1024;  // for rounding
    pack w = 0;
    for (uint branch = partition % n_stripes; branch * LEAF < n_leaves; branch += n_stripes) {
        const uint n_members = min((uint)LEAF, n_leaves - branch * LEAF);
        const ulong allowed = k >= n ? 0 : candidate_pitch ? candidates[(ulong)branch * candidate_pitch + k / 64] : ULONG_MAX;
        ulong overlaps = 0;
        {
            global const real *centre = centres + (ulong)branch * n_features * LEAF, *radius = radii + branch * LEAF;
            pack ${", ".join(f"q{m} = 0" for m in members)};
${add_distances("centre", "allowed")}\
% for m in members:
            const real bound${m} = (cutoff + ${at("radius", m)}) * margin;
            overlaps |= (ulong)(any_lane(q${m} <= bound${m} * bound${m}) != 0) << ${m};
% endfor
            overlaps &= allowed;
        }
% if gpu:
        for (uint member = partition / n_stripes; member < n_members; member += n_slices)
            if (overlaps >> member & 1) leaf_votes[member] = branch + 1;
        barrier(CLK_LOCAL_MEM_FENCE);
% endif
        for (uint member = partition / n_stripes; member < n_members; member += n_slices) {
            int near = overlaps >> member & 1;
            if (${"leaf_votes[member] != branch + 1" if gpu else "!near"}) continue;
            const ulong leaf = branch * LEAF + member;
            global const real *y = points + leaf * n_features * LEAF, *anchor = anchors + leaf * n_features;
            global const real *weight = weights + leaf * LEAF, *norm = norms + leaf * ((n_features + interval - 1) / interval) * LEAF;
            pack ${", ".join(f"q{m} = 0" for m in members)};
            if (norm[0] < 0) {
${add_distances("y", "near")}\
            } else {
                pack length2 = 0;
                for (uint begin = 0; begin < n_features; begin += interval) {
                    const uint stop = min(begin + interval, n_features);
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
                        least = pack_min(least, ${at("norm", m)} - 2 * q${m});
% endfor
                        near = any_lane(length2 + least <= cutoff2 * (16 * margin - 15));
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
                q${m} = ${kernel_weight(f"q{m}", capture(at, "weight", m))};
                added = ${f"pack_max(added, q{m})" if query == "max" else f"added + q{m}"};
% endfor
            }
% if query == "max":
            w = pack_max(w, added);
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
                sum${m % 2} += q${m} * (${point(m)}${" - u" if query == "gaussian" else ""});
% endfor
                *target = earlier + (sum0 + sum1${" - added * u" if query == "flat" else ""});
</%call>\
% endif
        }
    }
    if (k < n) *(global pack *)result = w;
}

<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
<%include file="/templates/pack.mako"/>
% if job == "gaussian":
<%include file="/templates/exp.mako"/>
% endif
<%namespace file="/templates/leaf.mako" import="at, pull, leaf_distances"/>
// The jobs of templates/boxes.mako, for any number of features.
// Leaves come in bundles of LEAF, and those whose balls are out of reach are passed over. Part number
// get_group_id(1) takes every n_stripes-th bundle, and every n_slices-th leaf of it. Where a part's sum of weights
// is 0, its other sums may be left unwritten. The result is row part * pitch + k of `sums`.
#define LEAF ${leaf}
<% members = range(leaf) %>\

KERNEL void visit_balls(global const real *restrict seeds, uint n, uint n_features,
                        global const real *restrict points, global const real *restrict weights,
                        global const real *restrict centres, global const real *restrict radii, uint n_leaves,
                        uint n_stripes, real reach2, real falloff, uint pitch, global real *restrict sums) {
    const uint k = get_global_id(0) * LANES, part = get_group_id(1), n_slices = get_num_groups(1) / n_stripes;
    if (k >= n) return;
    global const real *own = seeds + row_start(k, n_features);
    global real *result = sums + row_start((ulong)part * pitch + k, ${1 if job == "top" else "n_features + 1"});
    const real reach = sqrt(reach2), margin = 1 + (real)n_features / (1 << 21) + (real)1 / 1024;  // for rounding
    pack w = 0;
    for (uint bundle = part % n_stripes; bundle * LEAF < n_leaves; bundle += n_stripes) {
        ulong touched = 0;
        {
            global const real *centre = centres + (ulong)bundle * n_features * LEAF, *radius = radii + bundle * LEAF;
${leaf_distances("own", "centre")}\
% for m in members:
            const real bound${m} = (reach + ${at("radius", m)}) * margin;
            touched |= (ulong)any_lane(q${m} <= bound${m} * bound${m}) << ${m};
% endfor
        }
        for (uint member = part / n_stripes; member < min((uint)LEAF, n_leaves - bundle * LEAF); member += n_slices) {
            if (!(touched >> member & 1)) continue;
            const ulong leaf = bundle * LEAF + member;
            global const real *x = points + leaf * n_features * LEAF, *weight = weights + leaf * LEAF;
${leaf_distances("own", "x", "reach2")}\
% for m in members:
            q${m} = ${pull(f"q{m}", capture(at, "weight", m))};
% endfor
% if job == "top":
% for m in members:
            w = greater(w, q${m});
% endfor
% else:
            const pack added = ${" + ".join(f"q{m}" for m in members)};
            if (!any_lane(added > 0)) continue;
            const int begun = any_lane(w > 0);
            w += added;
            #pragma unroll ${unroll}
            for (uint f = 0; f < n_features; f++) {
                global pack *target = (global pack *)(result + (ulong)(f + 1) * TILE);
                const pack earlier = begun ? *target : (pack)0;
% if job == "gaussian":
                const pack p = *(global const pack *)(own + (ulong)f * TILE);
% endif
                pack sum0 = 0, sum1 = 0;
% for m in members:
                sum${m % 2} += q${m} * (${at("x + f * LEAF", m)}${" - p" if job == "gaussian" else ""});
% endfor
                *target = earlier + (sum0 + sum1);
            }
% endif
        }
    }
    *(global pack *)result = w;
}

<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
<%include file="/kernels_cl/meanshift/pack.mako"/>
<%namespace file="/kernels_cl/meanshift/feature_loop.mako" import="declare_stage, add_distances"/>
// squared[j][k] = |point j - row k|^2, for the points of leaf first_leaf + get_group_id(1) and `pitch` rows.
KERNEL void distances(global const real *restrict rows, uint pitch, uint n_features, global const real *restrict points,
                      uint first_leaf, global real *restrict squared) {
${declare_stage()}\
    const uint k = get_global_id(0) * PACK_WIDTH;
    global const real *own = rows + row_start(k, n_features);
    global const real *x = points + (ulong)(first_leaf + get_group_id(1)) * n_features * LEAF;
    pack ${", ".join(f"q{m} = 0" for m in range(leaf))};
${add_distances("x", "k < pitch")}\
    if (k >= pitch) return;
% for m in range(leaf):
    *(global pack *)(squared + ((ulong)get_group_id(1) * LEAF + ${m}) * pitch + k) = q${m};
% endfor
}

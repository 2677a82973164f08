<%include file="/templates/real.mako"/>
// out = a layer's units times `scale`, without the padding. A work-group takes a row.
KERNEL void unstage(global const real *restrict layer, uint n_units, uint pitch, global const real *restrict scale,
                    global real *restrict out) {
    const ulong row = get_group_id(0);
    for (uint n = get_local_id(0); n < n_units; n += GROUP) out[row * n_units + n] = layer[row * pitch + n] * scale[n];
}

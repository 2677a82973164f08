<%include file="/templates/real.mako"/>
// out = a layer's units times `scale` and plus `offset`, without the padding. `offset` may be null.
// A work-group takes a row.
KERNEL void unstage(global const real *restrict layer, uint n_units, uint pitch, global const real *restrict scale,
                    global const real *offset, global real *restrict out) {
    const ulong row = get_group_id(0);
    for (uint n = get_local_id(0); n < n_units; n += GROUP) {
        const real value = layer[row * pitch + n] * scale[n];
        out[row * n_units + n] = offset ? value + offset[n] : value;
    }
}

<%include file="/templates/real.mako"/>
<%include file="/kernels_cl/rbm/layer.mako"/>
// layer += step_size (reconstruction - layer), in the entries that are 1 in `moving`, or in all if that is null. With
// `raise_only`, an entry stops for good at its first step that is not upwards.
// If `starts` is not null, it instead marks the NaN entries as moving, and gives them their column's start.
// A work-group takes a row.
KERNEL void damped_step(global real *layer, global const real *reconstruction, global real *moving, uint pitch,
                        real step_size, uint raise_only, global const real *starts) {
    const uint row = get_group_id(0);
    for (uint n = get_local_id(0) * WIDTH; n < pitch; n += GROUP * WIDTH) {
        const vec value = AT(layer, row, n, pitch);
        if (starts) {
            AT(moving, row, n, pitch) = value != value ? (vec)1 : (vec)0;
            AT(layer, row, n, pitch) = value != value ? AT(starts, 0, n, pitch) : value;
            continue;
        }
        vec change = step_size * (AT(reconstruction, row, n, pitch) - value);
        if (moving) change *= AT(moving, row, n, pitch);
        if (raise_only) {
            AT(moving, row, n, pitch) = change > (vec)0 ? (vec)1 : (vec)0;
            change = change > (vec)0 ? change : (vec)0;
        }
        AT(layer, row, n, pitch) = value + change;
    }
}

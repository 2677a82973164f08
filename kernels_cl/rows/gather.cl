<%include file="/templates/real.mako"/>
% if source == "double":
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
% endif
// taken[i] = source[indices[i]], for a strided source. A work-group takes one row.
KERNEL void gather(global const ${source} *source, long offset, long row_step, long column_step,
                   global const long *indices, uint n_features, global ${source} *taken) {
    const ulong i = get_group_id(0);
    for (uint f = get_local_id(0); f < n_features; f += GROUP)
        taken[i * n_features + f] = source[offset + indices[i] * row_step + f * column_step];
}

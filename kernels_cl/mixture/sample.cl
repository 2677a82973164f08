<%include file="/templates/real.mako"/>
<%include file="/templates/philox.mako"/>
// out[row] = mean + L z, where z is standard normal and L L' is the covariance of the row's component.
// Rows up to ends[k] belong to component k. With `full`, a root L is a lower triangle; otherwise a diagonal.
// root_step is 0 where the components share one root.
KERNEL void sample(ulong seed, ulong first_row, uint n_rows, global const ulong *ends, uint n_components,
                   uint n_features, global const real *means, global const real *roots, ulong root_step, uint full,
                   global real *out) {
    if (get_global_id(0) >= n_rows) return;
    const ulong row = first_row + get_global_id(0);
    uint k = 0;
    for (uint last = n_components - 1; k < last;) {
        const uint middle = (k + last) / 2;
        if (row < ends[middle]) last = middle;
        else k = middle + 1;
    }
    global real *z = out + (ulong)get_global_id(0) * n_features;
    for (uint f = 0; f < n_features; f++) {
        const uint4 bits = philox(seed, row, f);
        z[f] = sqrt(-2 * log(to_uniform(bits.x))) * cospi(2 * to_uniform(bits.y));  // Box and Muller
    }
    global const real *root = roots + k * root_step;
    for (uint f = n_features; f-- > 0;) {  // backwards, so that each value replaces a z that is done with
        real offset = full ? 0 : root[f] * z[f];
        for (uint j = 0; full && j <= f; j++) offset += root[(ulong)f * n_features + j] * z[j];
        z[f] = means[(ulong)k * n_features + f] + offset;
    }
}

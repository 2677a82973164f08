<%include file="/templates/real.mako"/>
// A ball around each leaf. Its centre, the mean of the leaf's points, is stored as a point of a leaf of centres.
// Places from n_leaves to n_padded repeat the last.
KERNEL void enclose(global const real *restrict points, uint n_features, uint n_leaves, uint n_padded,
                    global real *restrict centres, global real *restrict radii) {
    const uint k = get_global_id(0);
    if (k >= n_padded) return;
    global const real *x = points + (ulong)min(k, n_leaves - 1) * n_features * ${leaf};
    global real *centre = centres + (ulong)(k / ${leaf}) * n_features * ${leaf} + k % ${leaf};
    real q[${leaf}], most = 0;
    for (uint m = 0; m < ${leaf}; m++) q[m] = 0;
    for (uint f = 0; f < n_features; f++, x += ${leaf}, centre += ${leaf}) {
        real mean = 0;
        for (uint m = 0; m < ${leaf}; m++) mean += x[m];
        *centre = mean /= ${leaf};
        for (uint m = 0; m < ${leaf}; m++) q[m] += (x[m] - mean) * (x[m] - mean);
    }
    for (uint m = 0; m < ${leaf}; m++) most = q[m] > most ? q[m] : most;
    radii[k] = sqrt(most);
}

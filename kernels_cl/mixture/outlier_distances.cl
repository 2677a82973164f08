<%include file="/templates/real.mako"/>
// distances[row][k] = |U'(x - mean)| / 2^e, for rows that are too far away for the E-step. Each row of x has already
// been divided by its own 2^e, and nothing is squared, so nothing overflows. Work-group (g, k) takes component k.
// U is upper triangular if `full`, and otherwise only its diagonal is given.
KERNEL void outlier_distances(global const real *x, global const int *exponents, uint n_rows, uint n_features,
                              global const real *means, global const real *factors, ulong factor_step, uint full,
                              global real *distances) {
    const ulong row = get_global_id(0), k = get_group_id(1);
    if (row >= n_rows) return;
    global const real *point = x + row * n_features, *mean = means + k * n_features, *factor = factors + k * factor_step;
    real distance = 0;
    for (uint j = 0; j < n_features; j++) {
        real z = 0;
        for (uint i = full ? 0 : j; i <= j; i++)
            z += (point[i] - ldexp(mean[i], -exponents[row])) * factor[full ? (ulong)i * n_features + j : j];
        distance = hypot(distance, z);
    }
    distances[row * get_num_groups(1) + k] = distance;
}

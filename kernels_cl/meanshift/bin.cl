<%include file="/templates/real.mako"/>
// bins = x / size, rounded half to even, for n_values values in any layout.
KERNEL void bin(global const real *restrict x, ulong n_values, real size, global real *restrict bins) {
    const ulong i = get_global_id(0);
    if (i >= n_values) return;
    real quotient = x[i] / size;
% if real == "float":
    quotient += fma(-quotient, size, x[i]) / size;  // division in single precision may be 2.5 units off
% endif
    bins[i] = rint(quotient);
}

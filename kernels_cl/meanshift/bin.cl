<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
<%include file="/templates/each.mako"/>
// bins = (x + phase) / size, rounded half to even. Each feature has its own phase.
KERNEL void bin(global const real *restrict x, uint n_rows, uint n_features, global const real *restrict phases,
                real size, global real *restrict bins) {
    EACH(row, n_rows) {
        for (ulong f = 0, i = row_start(row, n_features); f < n_features; f++, i += TILE) {
            const real value = x[i] + phases[f];
            real quotient = value / size;
% if real == "float":
            quotient += fma(-quotient, size, value) / size;  // division in single precision may be 2.5 units off
% endif
            bins[i] = rint(quotient);
        }
    }
}

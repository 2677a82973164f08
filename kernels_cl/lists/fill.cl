<%include file="/templates/real.mako"/>
<%include file="/templates/each.mako"/>
// values[i] = value.
KERNEL void fill(uint n, real value, global real *values) {
    EACH(i, n) values[i] = value;
}

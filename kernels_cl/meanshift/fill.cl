<%include file="/templates/real.mako"/>
// values[i] = value.
KERNEL void fill(uint n, real value, global real *values) {
    if (get_global_id(0) < n) values[get_global_id(0)] = value;
}

<%include file="/templates/real.mako"/>
// values = 2 values + 1: proof that the driver builds, links and launches.
KERNEL void probe(global real *values) {
    values[get_global_id(0)] = 2 * values[get_global_id(0)] + 1;
}

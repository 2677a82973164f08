<%include file="/templates/real.mako"/>
<%include file="/templates/each.mako"/>
// list[k] = k * step.
KERNEL void iota(uint n, uint step, global uint *list) {
    EACH(k, n) list[k] = k * step;
}

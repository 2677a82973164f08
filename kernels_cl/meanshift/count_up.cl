<%include file="/templates/real.mako"/>
<%include file="/kernels_cl/meanshift/each.mako"/>
// list[k] = k * step.
KERNEL void count_up(uint n, uint step, global uint *list) {
    EACH(k, n) list[k] = k * step;
}

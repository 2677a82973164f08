<%include file="/templates/real.mako"/>
// list[k] = k * step.
KERNEL void count_up(uint n, uint step, global uint *list) {
    const uint k = get_global_id(0);
    if (k < n) list[k] = k * step;
}

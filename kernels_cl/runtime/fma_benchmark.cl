<%include file="/templates/real.mako"/>
// Arithmetic alone, to compare devices: each step is one multiply-add in each of eight independent chains.
KERNEL void fma_benchmark(uint n_steps, global vec *out) {
    const vec gain = (real)0.5f / (get_global_id(0) + 1);
% for chain in range(8):
    vec x${chain} = gain + ${chain};
% endfor
    for (uint step = 0; step < n_steps; step++) {
% for chain in range(8):
        x${chain} = x${chain} * gain + 1;
% endfor
    }
    out[get_global_id(0)] = ${" + ".join(f"x{chain}" for chain in range(8))};
}

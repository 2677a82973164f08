<%include file="/templates/real.mako"/>
// Arithmetic alone, to compare devices: each turn is one multiply-add in each of eight independent chains.
KERNEL void exercise(uint n_turns, global vec *out) {
    const vec gain = (real)0.5f / (get_global_id(0) + 1);
% for chain in range(8):
    vec x${chain} = gain + ${chain};
% endfor
    for (uint turn = 0; turn < n_turns; turn++) {
% for chain in range(8):
        x${chain} = x${chain} * gain + 1;
% endfor
    }
    out[get_global_id(0)] = ${" + ".join(f"x{chain}" for chain in range(8))};
}

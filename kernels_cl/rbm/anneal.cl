<%include file="/templates/real.mako"/>
<%include file="/kernels_cl/rbm/layer.mako"/>
<%include file="/kernels_cl/rbm/unit.mako"/>
<%namespace file="/templates/reduce.mako" import="group_sum"/>
// One layer's part in a step of annealed importance sampling, from the share t / n_steps of the way to the next, where t
// is the launch's index. Along the way, a unit's input and its bias both move in a line from `base` to their own values.
// The layer's inputs are replaced by samples, and the fall in its term of the free energy is added to the chain's log
// weight. The visible layer is sampled before the step, and the `hidden` one after it. Step 0 also adds the layer's
// term of the base machine's log partition function. A work-group takes a chain.
#define BETWEEN(x, share) (base + (share) * ((x) - base))
KERNEL void anneal(global real *layer, uint n_units, uint pitch, global const real *bases, global const real *biases,
                   global const real *parameters, uint hidden, uint n_steps, ulong seed, ulong first_chain,
                   global real2 *log_weights) {
    local real sums[GROUP];
    const uint row = get_group_id(0), step = LAUNCH_INDEX;
    const real before = (real)step / n_steps, after = (real)(step + 1) / n_steps;
    vec own = 0;
    for (uint n = get_local_id(0) * WIDTH; n < pitch; n += GROUP * WIDTH) {
        Unit unit;
        load_parameters(&unit, parameters, pitch, n);
        unit.seed = seed + 2ul * step;
        unit.counter = first_chain + row;
        unit.column = n;
        unit.given = 0;
        const vec base = AT(bases, 0, n, pitch), bias = AT(biases, 0, n, pitch);
        const vec whole = hidden || step ? AT(layer, row, n, pitch) : base, x = BETWEEN(whole, hidden ? after : before);
        const vec value = sample(x, activation(x, &unit), &unit);
        vec fall = hidden ? free_energy(BETWEEN(whole, before), BETWEEN(bias, before), &unit) - free_energy(x, BETWEEN(bias, after), &unit)
                          : energy(value, BETWEEN(bias, before), &unit) - energy(value, BETWEEN(bias, after), &unit);
        if (!step) fall -= free_energy(base, base, &unit);
        own += for_units(fall, 0, n_units, n);
        AT(layer, row, n, pitch) = with_one(value, n_units, n);
    }
${group_sum("sums", "sum_lanes(own)")}
    if (get_local_id(0) == 0) {  // a sum and its rounding error, since thousands of small terms are added
        const real2 old = log_weights[row];
        const real term = sums[0] + old.s1, sum = old.s0 + term;
        log_weights[row] = (real2)(sum, term - (sum - old.s0));
    }
}

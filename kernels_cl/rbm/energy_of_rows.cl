<%include file="/templates/real.mako"/>
<%include file="/kernels_cl/rbm/layer.mako"/>
<%include file="/kernels_cl/rbm/unit.mako"/>
<%namespace file="/templates/reduce.mako" import="group_sum"/>
// The visible layer's term of each row's free energy, from its values; or, with `hidden`, the hidden layer's term
// added to that, from its inputs. A work-group takes a row.
KERNEL void energy_of_rows(global const real *layer, uint n_units, uint pitch, global const real *biases,
                           global const real *parameters, uint hidden, global real *energies) {
    local real sums[GROUP];
    const uint row = get_group_id(0);
    vec own = 0;
    for (uint n = get_local_id(0) * WIDTH; n < n_units; n += GROUP * WIDTH) {
        Unit unit;
        load_parameters(&unit, parameters, pitch, n);
        const vec x = AT(layer, row, n, pitch), bias = AT(biases, 0, n, pitch);
        own += for_units(hidden ? free_energy(x, bias, &unit) : energy(x, bias, &unit), 0, n_units, n);
    }
${group_sum("sums", "sum_lanes(own)")}
    if (get_local_id(0) == 0) energies[row] = hidden ? energies[row] + sums[0] : sums[0];
}

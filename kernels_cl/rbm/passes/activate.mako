<%namespace name="gemm" file="/kernels_cl/rbm/gemm.mako"/>
## One layer from the other: the GEMM x = source weights + shift, with the unit's activation or sample as its epilogue.
## `target` gets factor times one of the two, and zeros in the rows from n_m to n_written. `samples`, `shift` and
## `uniforms` may be null. `state` has a row of each variable for each row; it is not read if `fresh`.
## Each launch's seed is `seed_step` beyond the last.
<%def name="parameters()">\
    global const real *restrict source, global const real *restrict b, global real *restrict target,
    global real *restrict samples, uint first_source, uint first_target, uint n_slots, uint stride,
    uint a_pitch, uint n_n, uint n_units, uint n_m, uint n_written, ulong seed, ulong seed_step,
    ulong first_row, uint sampled, real factor, global const real *shift, global const real *uniforms,
    global const real *parameters, global real *state, uint fresh\
</%def>

<%def name="compute(visible)">\
${gemm.choose_tile()}
    first_${"target" if visible else "source"} += SLOT_ROW(n_slots, stride);
    global const real *a = source + (ulong)first_source * a_pitch;
    const uint b_pitch = ${"a_pitch" if visible else "n_n"}, depth = first_n < n_units ? a_pitch : 0;
${gemm.main_loop(True, visible)}
<%gemm:epilogue end="n_written">
        vec value = 0;
        if (m < n_m) {
            ${gemm.sum()}
            Unit unit;
            load_parameters(&unit, parameters, n_n, n);
            unit.seed = seed + LAUNCH_INDEX * seed_step;
            unit.counter = first_row + m;
            unit.column = n;
            unit.given = uniforms ? &AT(uniforms, m, n, n_n) : 0;
% if unit_type.state:
            if (fresh) rest(&unit);
% endif
% for number, name in enumerate(unit_type.state):
            if (!fresh) unit.${name} = AT(state, ${len(unit_type.state)}ul * m + ${number}, n, n_n);
% endfor
            if (shift) sum += AT(shift, 0, n, n_n);
            value = activation(sum, &unit);
            if (sampled || samples) {
                const vec drawn = sample(sum, value, &unit);
                if (samples) AT(samples, m, n, n_n) = with_one(drawn, n_units, n);
                if (sampled) value = drawn;
            }
% for number, name in enumerate(unit_type.state):
            AT(state, ${len(unit_type.state)}ul * m + ${number}, n, n_n) = unit.${name};
% endfor
            value = factor * with_one(value, n_units, n);
        }
        AT(target, first_target + m, n, n_n) = value;
</%gemm:epilogue>
</%def>

<%namespace name="gemm" file="/kernels_cl/rbm/gemm.mako"/>
## weights += rate (visible' b - penalty) + momentum velocity, as a GEMM and its epilogue. The rows of b are the hidden
## layer's, divided by the size of their phase and negated in the negative phase, so the product is the gradient.
## Biases have no penalty and no momentum. At most one of l2, l1 and shrink is not 0. `velocity` may be null.
<%def name="parameters()">\
    global const real *restrict visible, global const real *restrict b, global real *restrict weights,
    global real *restrict velocity, uint first_visible, uint n_slots, uint stride, uint n_m, uint n_n,
    uint n_visible, uint n_hidden, uint depth, real rate, real momentum, real l2, real l1, real shrink\
</%def>

## Not a function, whose name a user's type of unit might have taken.
<%def name="sign(x)">(${x} > (vec)0 ? (vec)1 : ${x} < (vec)0 ? (vec)-1 : (vec)0)</%def>

<%def name="compute()">\
${gemm.choose_tile()}
    const uint a_pitch = n_m, b_pitch = n_n;
    global const real *a = visible + (ulong)(first_visible + SLOT_ROW(n_slots, stride)) * a_pitch;
${gemm.main_loop(False, False)}
% if gpu:
    vec prefetched[VECS_EACH];  // loaded together, since the stores below would serialise the loads
<%gemm:epilogue end="n_m" unrolled="${True}">
        prefetched[iter] = AT(weights, m, n, n_n);
</%gemm:epilogue>
% endif
<%gemm:epilogue end="n_m" unrolled="${gpu}">
        ${gemm.sum()}
        const vec old = ${"prefetched[iter]" if gpu else "AT(weights, m, n, n_n)"};
        vec change = rate * sum;
        if (m < n_visible && (velocity || l2 + l1 + shrink > 0)) {
            vec full = change - rate * (l2 * old + l1 * ${sign("old")} + shrink * ${sign("sum")});
            if (velocity) {
                full += momentum * AT(velocity, m, n, n_n);
                AT(velocity, m, n, n_n) = for_units(full, 0, n_hidden, n);
            }
            change = for_units(full, change, n_hidden, n);
        }
        AT(weights, m, n, n_n) = old + change;
</%gemm:epilogue>
</%def>

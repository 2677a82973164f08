## exp(x) for x <= 0. Below EXP_CUTOFF it is exactly 0: such weights change no sum, and would make denormals.
<%
    from math import factorial, log
    single = real == "float"
    def literal(value):
        return f"{value!r}f" if single else repr(value)
    mantissa_bits, degree = (23, 7) if single else (52, 13)
    ln2_high = 0.693359375 if single else 0.6931471803691238  # times a small integer, this is exact
    ln2_low = -2.12194440e-4 if single else 1.9082149292705877e-10
%>\
#define EXP_CUTOFF ${-42 if single else -84}
% if gpu:
static inline real exp_negative(real x) {
% if not single:
    return x > EXP_CUTOFF ? exp(x) : 0;
% elif ptx:
    return x > EXP_CUTOFF ? native_exp(x) : 0;
% else:
    // OpenCL sets no bound on the error of a native function, and some drivers keep only 12 bits.
    return x > EXP_CUTOFF ? exp2(x * M_LOG2E_F) : 0;
% endif
}

static inline vec exp_negative_vec(vec x) {
    return (vec)(${", ".join(f"exp_negative(x.s{lane:x})" for lane in range(width))});
}
% else:
// A CPU runtime's own exp may work lane by lane. This is 2^n times the Taylor series of x - n ln 2.
static inline vec exp_negative_vec(vec x) {
    const real shifter = ${literal(1.5 * 2**mantissa_bits)};  // adding it rounds to a whole number
    const ivec kept = x > (vec)EXP_CUTOFF;
    x = kept ? x : (vec)0;
    const vec shifted = x * ${literal(1 / log(2))} + shifter, n = shifted - shifter;
    const vec r = x - n * ${literal(ln2_high)} - n * ${literal(ln2_low)};
    vec series = ${literal(1 / factorial(degree))};
% for power in reversed(range(degree)):
    series = series * r + ${literal(1 / factorial(power))};
% endfor
    return as_vec((as_ivec(series) + (as_ivec(shifted) << ${mantissa_bits})) & kept);
}
% endif

## arcsinh and logicle, as in clcluster/io/curves.py. Only single precision has them.
<%! from clcluster.io.biexponential import KNOTS, REACH %>\
<% lanes = [f"s{lane:x}" for lane in range(width)] %>\
% if real == "double":
#define transformed(x, curve, table, tables) (x)
% else:
%   if gpu:
#define arcsinh asinh
%   else:
// A CPU runtime's own asinh may work lane by lane. With a = |x|, this is log(1 + t) for t = a + a^2 / (1 + sqrt(1 + a^2)),
// which keeps the digits of small values. 1 + t is 2^n m, and log(m) = 2 atanh((m - 1) / (m + 1)) is a short series.
static inline vec arcsinh(vec x) {
    const vec a = as_vec(as_ivec(x) & INT_MAX);
    const ivec huge = a > (vec)1e9f;  // where the result is log(a) + log(2), and a^2 may overflow
    const vec t = huge ? a : a + a * a / (1 + sqrt(1 + a * a)), u = 1 + t;
    const ivec n = (as_ivec(u) - as_int(M_SQRT1_2_F)) >> 23;
    const vec m = as_vec(as_ivec(u) - (n << 23)), s = (m - 1) / (m + 1), z = s * s;
    const vec series = z * (2.0f / 3 + z * (2.0f / 5 + z * (2.0f / 7 + z * (2.0f / 9))));
    const vec lost = (t - (u - 1)) / u;  // by rounding 1 + t
    const vec y = convert_float${width}(n - huge) * M_LN2_F + (2 * s + (s * series + lost));
    return a < (vec)INFINITY ? as_vec(as_ivec(y) | (as_ivec(x) & INT_MIN)) : x;
}
%   endif

// `curve` is the cofactor, or 0 for no transform, and a logicle's zero. A logicle also has a `table` of its heights at
// equal steps of arcsinh. What is not finite stays as it is.
static inline vec transformed(vec x, real2 curve, uint table, global const real *tables) {
    if (curve.s0 == 0) return x;
    const vec y = arcsinh(x / curve.s0);
    if (table == NO_TABLE) return y;
    const vec steps = as_vec(as_ivec(y) & INT_MAX) * ${(KNOTS - 1) / REACH}f, last = ${KNOTS - 2};
    const ivec knots = convert_int${width}(LESSER(steps, last));
    const vec below = (vec)(${", ".join(f"tables[table + knots.{lane}]" for lane in lanes)});
    const vec above = (vec)(${", ".join(f"tables[table + knots.{lane} + 1]" for lane in lanes)});
    const vec height = below + (steps - convert_float${width}(knots)) * (above - below);
    return steps < (vec)INFINITY ? curve.s1 + (x < (vec)0 ? -height : height) : x;
}
% endif

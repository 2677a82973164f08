## Extended precision, for the few steps that need more digits than a float has. The caller passes `doubles`.
## An `ext` is a double if the device has those. If not, it is a float-float: the sum of two floats, which has about
## 14 digits and the range of a float. A `scalar` is the device's widest plain type, and `rough` rounds to it.
## clcluster/runtime/extended.py converts them on the host.
% if doubles:
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
typedef double ext, scalar;
#define extend(a) ((double)(a))
#define rough(a) (a)
#define add(a, b) ((a) + (b))
#define subtract(a, b) ((a) - (b))
#define multiply(a, b) ((a) * (b))
#define divide(a, b) ((a) / (b))
#define square_root sqrt
#define inverse_root rsqrt
#define exact_sum(a, b) ((double)(a) + (b))
% else:
// The rounding errors below are found only if each operation is done as it is written.
#pragma OPENCL FP_CONTRACT OFF
typedef float scalar;
typedef struct { float high, low; } ext;  // not a float2, so that a plain + does not compile

static inline ext float_pair(float high, float low) {
    const ext pair = {high, low};
    return pair;
}
static inline ext extend(float a) { return float_pair(a, 0); }
static inline float rough(ext a) { return a.high; }

// The rounded sum, and what the rounding took away (Knuth's two-sum).
static inline ext exact_sum(float a, float b) {
    const float sum = a + b, kept = sum - a;
    return float_pair(sum, (a - (sum - kept)) + (b - kept));
}

// The same, if `large` is the larger in size.
static inline ext normalise(float large, float small) {
    const float sum = large + small;
    return float_pair(sum, small - (sum - large));
}

static inline ext add(ext a, ext b) {
    const ext highs = exact_sum(a.high, b.high), lows = exact_sum(a.low, b.low);
    const ext sum = normalise(highs.high, highs.low + lows.high);
    return normalise(sum.high, sum.low + lows.low);
}
static inline ext subtract(ext a, ext b) { return add(a, float_pair(-b.high, -b.low)); }

// Each high part is cut into halves of 12 bits, whose products are exact. That needs no fma, which some devices lack.
static inline ext multiply(ext a, ext b) {
    const float a1 = as_float(as_uint(a.high) & 0xfffff000u), a2 = a.high - a1;
    const float b1 = as_float(as_uint(b.high) & 0xfffff000u), b2 = b.high - b1;
    const ext middle = exact_sum(a1 * b2, a2 * b1), top = normalise(a1 * b1, middle.high);
    return normalise(top.high, (top.low + middle.low + a2 * b2) + (a.high * b.low + a.low * b.high));
}

// These two take a float's answer, and correct it by one step of Newton's method.
static inline ext divide(ext a, ext b) {
    const float guess = a.high / b.high;
    return normalise(guess, subtract(a, multiply(b, extend(guess))).high / b.high);
}
static inline ext square_root(ext a) {
    const ext guess = extend(sqrt(a.high));
    return normalise(guess.high, subtract(a, multiply(guess, guess)).high / (2 * guess.high));
}
static inline ext inverse_root(ext a) { return divide(extend(1), square_root(a)); }
% endif

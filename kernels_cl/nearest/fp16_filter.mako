## What the kernels of the fp16 filter share. Rows x and centres c are centred, scaled and rounded to fp16, as x'
## and c', and one product gives the scores s = |c'|^2 / 2 - x'.c'. Rounding moves a row by its measured error e_x, and a
## centre by at most e_c, so by the triangle inequality the nearest centre is among those with
##     |x' - c'| <= the least |x' - c'| + 2 (e_x + e_c).
## These candidates are few, and fp16_recheck.cl settles them by direct differences.
#define FP16_LIMIT 60000.0f
// At least the true root of a sum of n squares.
#define UPPER_ROOT(square, n) (${"native_sqrt" if ptx else "sqrt"}(square) * (1 + (n) * FLT_EPSILON))

// How far above the least score a candidate's can lie. `square` and `error` are the row's |x'|^2 and |x - x'|^2, and
// `bounds` are the greatest of those among the centres. It is not finite if fp16 has overflowed.
static inline float4 candidate_window(float4 least, float4 square, float4 error, float2 bounds, uint n_features) {
    const float n = n_features + 16, longest = UPPER_ROOT(bounds.s0, n);
    const float4 length = UPPER_ROOT(square, n);
    // Beside the measured errors: the centring's own, and that of fp16's subnormals.
    const float4 moved = UPPER_ROOT(error, n) + UPPER_ROOT(bounds.s1, n) + FLT_EPSILON * (length + longest) + 0x1p-24f * UPPER_ROOT(n, n);
    const float4 summing = FLT_EPSILON * longest * (n * length + 2 * longest);  // of one score
    const float4 distance = UPPER_ROOT(fmax(length * length + 2 * (least + summing), 0.0f), n);
    const float4 window = 2 * moved * (distance + moved) + 2 * summing;
    return length < FP16_LIMIT && (float4)longest < FP16_LIMIT ? window : (float4)INFINITY;
}

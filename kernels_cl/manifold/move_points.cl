<%include file="/templates/real.mako"/>
<%include file="/templates/philox.mako"/>
#define COMPONENTS ${n_components}
#define EACH_COMPONENT(c) ${'_Pragma("unroll") ' if n_components <= 4 else ""}for (uint c = 0; c < COMPONENTS; c++)
// A work-item has a `pack` of points.
% if gpu:
#define PACK 1
#define load_pack(place) (*(place))
#define as_pack as_float
#define as_ipack as_int
#define to_pack convert_float
typedef float pack;
typedef int ipack;
% else:
#define PACK WIDTH
#define load_pack(place) (*(global const unaligned_pack *)(place))
#define as_pack as_vec
#define as_ipack as_ivec
#define to_pack convert_float${width}
typedef vec pack;
typedef ivec ipack;
typedef vec __attribute__((aligned(4))) unaligned_pack;
% endif
typedef union { pack whole; float lanes[PACK]; } Lanes;

// x^b for x > 0, to four digits, as 2^(b log2 x). A runtime's own pow can be many times slower, or work lane by lane.
static inline pack power(pack x, float b) {
    const ipack bits = as_ipack(x);
    const pack m = as_pack((bits & 0x7fffff) | 0x3f800000) - 1;
    const pack logarithm = to_pack((bits >> 23) - 127) + m * (1.4386377f + m * (-0.6777413f + m * (0.3218757f - m * 0.0828581f)));
    const pack exponent = LESSER(GREATER(b * logarithm, (pack)-100), (pack)100);
    const pack shifted = exponent + 0x1.8p23f, r = exponent - (shifted - 0x1.8p23f);  // adding it rounds to a whole number
    return as_pack(as_ipack(0.9999245f + r * (0.6931210f + r * (0.2426401f + r * 0.0559220f))) + (as_ipack(shifted) << 23));
}

static inline pack clipped(pack force) {
    return LESSER(GREATER(force, (pack)-4), (pack)4);
}

// One step of UMAP's stochastic gradient descent. Points at distance d are alike by q = 1 / (1 + a d^2b). Each point draws
// one of its edges by its weight and climbs log q towards it, and then climbs log (1 - q) away from `n_negatives`
// random points. An edge pulls twice, once for each of its directions.
//
// A point moves only itself, and sees the `others` where they were before this step, so nothing depends on the order of
// the work-items. Points are stored component after component. If they `are_new`, and not among the others, they all draw
// the same numbers, so that none depends on its place in the batch.
KERNEL void move_points(global const uint *restrict starts, global const int *restrict columns, global const float *restrict shares,
                        uint first_row, uint end_row, global const float *points, uint pitch, global const float *others,
                        uint n_others, uint other_pitch, uint are_new, float a, float b, float repulsion,
                        uint n_negatives, ulong seed, uint step, float rate, global float *restrict moved) {
    const uint first = first_row + get_global_id(0) * PACK;
    if (first >= end_row) return;
    pack y[COMPONENTS], gap[COMPONENTS];
    EACH_COMPONENT(c) y[c] = load_pack(points + (ulong)c * pitch + first);

    Lanes other[COMPONENTS];
    for (uint lane = 0; lane < PACK; lane++) {
        // Multiples of the golden ratio visit the edges more evenly than random numbers do.
        const uint row = min(first + lane, end_row - 1), turn = (are_new ? 0 : row * 0x632be5abu) + step * 0x9e3779b9u;
        const float drawn = (turn >> 8) * 0x1p-24f;
        uint edge = starts[row];
        for (uint n = starts[row + 1] - edge; n > 1; n -= n / 2) edge += shares[edge + n / 2 - 1] <= drawn ? n / 2 : 0;
        EACH_COMPONENT(c) other[c].lanes[lane] = others[(ulong)c * other_pitch + columns[edge]];
    }
    for (uint pull = 0; pull < 2; pull++) {
        pack square = 1e-20f;
        EACH_COMPONENT(c) gap[c] = y[c] - other[c].whole, square += gap[c] * gap[c];
        const pack unlike = a * power(square, b), strength = -2 * b * unlike / (square * (1 + unlike));
        EACH_COMPONENT(c) y[c] += rate * clipped(strength * gap[c]);
    }

    pack push[COMPONENTS] = {0};
    uint random = philox(seed, are_new ? 0 : first / 16, step).s0;
    for (uint negative = 0; negative < n_negatives; negative++) {
        // Sixteen consecutive points take sixteen consecutive others, which one load fetches.
        random = random * 747796405u + 2891336453u;
        const uint ahead = first + 1 + (uint)((ulong)random * (n_others - 1) >> 32), at = ahead < n_others ? ahead : ahead - n_others;
        if (are_new) EACH_COMPONENT(c) other[c].whole = others[(ulong)c * other_pitch + ((ulong)random * n_others >> 32)];
        else if (at + PACK <= n_others) EACH_COMPONENT(c) other[c].whole = load_pack(others + (ulong)c * other_pitch + at);
        else
            for (uint lane = 0; lane < PACK; lane++)
                EACH_COMPONENT(c) other[c].lanes[lane] = others[(ulong)c * other_pitch + (at + lane) % n_others];
        pack square = 1e-20f;
        EACH_COMPONENT(c) gap[c] = y[c] - other[c].whole, square += gap[c] * gap[c];
        const pack strength = 2 * b * repulsion / ((0.001f + square) * (1 + a * power(square, b)));
        EACH_COMPONENT(c) push[c] += clipped(strength * gap[c]);
    }
    EACH_COMPONENT(c) *(global pack *)(moved + (ulong)c * pitch + first) = y[c] + rate * push[c];
}

## The fp64 form of ../mma.mako.
% if tensor_cores == "sm_90":
static inline double4 mma(double4 a, double2 b, double4 c) {
    double c0, c1, c2, c3;
    __asm__ __volatile__("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%10,%11,%12,%13};"
        : "=d"(c0), "=d"(c1), "=d"(c2), "=d"(c3)
        : "d"(a.s0), "d"(a.s1), "d"(a.s2), "d"(a.s3), "d"(b.s0), "d"(b.s1), "d"(c.s0), "d"(c.s1), "d"(c.s2), "d"(c.s3));
    return (double4)(c0, c1, c2, c3);
}

static inline double shuffle_xor(double value, uint bit) {
    double other;
    __asm__ __volatile__("{ .reg .b32 a, b; mov.b64 {a, b}, %1; shfl.sync.bfly.b32 a, a, %2, 31, 0xffffffff; shfl.sync.bfly.b32 b, b, %2, 31, 0xffffffff; mov.b64 %0, {a, b}; }"
        : "=d"(other) : "d"(value), "r"(bit));
    return other;
}
% else:
#define mma(a, b, c) simulate_mma(a, b, c, (local double4 *)exchange)

// `exchange` holds half of the inner dimension at a time.
SIMULATED double4 simulate_mma(double4 a, double2 b, double4 c, local double4 *exchange) {
    const uint id = get_local_id(0), warp = id / 32 * 32, t = id % 4;
    for (uint later = 0; later < 2; later++) {
        exchange[id] = later ? (double4)(a.s2, a.s3, b.s1, 0) : (double4)(a.s0, a.s1, b.s0, 0);
        barrier(CLK_LOCAL_MEM_FENCE);
        for (uint j = 0; j < 4; j++) {
            const double even = exchange[warp + 8 * t + j].s2, odd = exchange[warp + 8 * t + 4 + j].s2;
            c += exchange[id - t + j].s0011 * (double4)(even, odd, even, odd);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    return c;
}
% endif

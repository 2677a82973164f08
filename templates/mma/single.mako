## The TF32 and fp16 forms of ../mma.mako.

// TF32 keeps the top 11 bits of a float. 3xTF32 splits x into high + low, and adds the three largest products.
// HIGH rounds to TF32. LOW is what the tensor core drops from a number that it is given unrounded.
#define HIGH(x, n) as_float##n((as_uint##n(x) + 0x1000u) & 0xffffe000u)
#define LOW(x, n) ((x) - as_float##n(as_uint##n(x) & 0xffffe000u))

% if tensor_cores == "sm_90":
static inline float4 mma(float4 a, float2 b, float4 c) {
    float c0, c1, c2, c3;
    __asm__ __volatile__("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%10,%11,%12,%13};"
        : "=f"(c0), "=f"(c1), "=f"(c2), "=f"(c3)
        : "r"(as_uint(a.s0)), "r"(as_uint(a.s1)), "r"(as_uint(a.s2)), "r"(as_uint(a.s3)),
          "r"(as_uint(b.s0)), "r"(as_uint(b.s1)), "f"(c.s0), "f"(c.s1), "f"(c.s2), "f"(c.s3));
    return (float4)(c0, c1, c2, c3);
}

static inline float4 mma_fp16(uint4 a, uint2 b, float4 c) {
    float c0, c1, c2, c3;
    __asm__ __volatile__("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%10,%11,%12,%13};"
        : "=f"(c0), "=f"(c1), "=f"(c2), "=f"(c3)
        : "r"(a.s0), "r"(a.s1), "r"(a.s2), "r"(a.s3), "r"(b.s0), "r"(b.s1), "f"(c.s0), "f"(c.s1), "f"(c.s2), "f"(c.s3));
    return (float4)(c0, c1, c2, c3);
}

static inline uint to_fp16_pair(float first, float second) {
    uint pair;
    __asm__("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
    return pair;
}

static inline float shuffle_xor(float value, uint bit) {
    float other;
    __asm__ __volatile__("shfl.sync.bfly.b32 %0, %1, %2, 31, 0xffffffff;" : "=f"(other) : "f"(value), "r"(bit));
    return other;
}
% else:
#define mma(a, b, c) simulate_mma(a, b, c, exchange)
#define mma_fp16(a, b, c) simulate_mma_fp16(a, b, c, exchange)

SIMULATED float4 simulate_mma(float4 a, float2 b, float4 c, local float8 *exchange) {
    const uint id = get_local_id(0), warp = id / 32 * 32, t = id % 4;
    exchange[id] = as_float8(as_uint8((float8)(a.s0, a.s1, a.s2, a.s3, b.s0, b.s1, 0, 0)) & 0xffffe000u);
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint j = 0; j < 4; j++) {
        const float8 row = exchange[id - t + j], even = exchange[warp + 8 * t + j], odd = exchange[warp + 8 * t + 4 + j];
        c += row.s0011 * (float4)(even.s4, odd.s4, even.s4, odd.s4) + row.s2233 * (float4)(even.s5, odd.s5, even.s5, odd.s5);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    return c;
}

// An fp16's bits are those of a float 2^112 times smaller, but for its subnormals.
static uint to_fp16(float value) {
    const float size = fmin(fabs(value), 65536.0f);
    const uint bits = as_uint(size) - (112u << 23);
    return as_uint(value) >> 31 << 15 | (size < 0x1p-14f ? (uint)rint(size * 0x1p24f) : (bits + 0xfffu + (bits >> 13 & 1)) >> 13);
}

static float from_fp16(uint bits) {
    const uint size = bits & 0x7fff;
    return (bits & 0x8000 ? -1 : 1) * (size < 0x400 ? size * 0x1p-24f : size < 0x7c00 ? as_float((size << 13) + (112u << 23)) : INFINITY);
}

static uint to_fp16_pair(float first, float second) {
    return to_fp16(first) | to_fp16(second) << 16;
}

// Every fp16 is exact in TF32.
SIMULATED float4 simulate_mma_fp16(uint4 a, uint2 b, float4 c, local float8 *exchange) {
    for (uint element = 0; element < 2; element++, a >>= 16, b >>= 16)
        c = simulate_mma((float4)(from_fp16(a.s0), from_fp16(a.s1), from_fp16(a.s2), from_fp16(a.s3)),
                                  (float2)(from_fp16(b.s0), from_fp16(b.s1)), c, exchange);
    return c;
}
% endif

// Split fp16: two floats as a pair of high parts and a pair of low parts.
static inline uint2 split_fp16(float first, float second) {
    const float2 high = HIGH((float2)(first, second), 2);
    return (uint2)(to_fp16_pair(high.s0, high.s1), to_fp16_pair(first - high.s0, second - high.s1));
}

## Matrix products on NVIDIA's tensor cores, at nearly single precision. The 32 work-items of a warp act
## together: work-item 4 g + t holds, of a 16 x 8 matrix a, an 8 x 8 matrix b and their 16 x 8 product c,
##     a = (a[g][t], a[g + 8][t], a[g][t + 4], a[g + 8][t + 4])      b = (b[t][g], b[t + 4][g])
##     c = (c[g][2t], c[g][2t + 1], c[g + 8][2t], c[g + 8][2t + 1])
## In half precision, a is 16 x 16 and b is 16 x 8, and each of those numbers is a pair of halves in a uint: places
## t and t + 4 along the shared side stand for 4t, 4t + 1 and for 4t + 2, 4t + 3.
## With tensor_cores = "simulated" the same functions go through `exchange`, a local float8 for each
## work-item, so that any device can run and check a kernel that uses them.

% if tensor_cores == "ptx":
#define DECLARE_EXCHANGE
#define sync_warp() __asm__ __volatile__("bar.warp.sync 0xffffffff;" ::: "memory")
#define SKIP_UNLESS_ANY_IN_WARP(condition) if (!any_in_warp(condition)) continue

static inline uint any_in_warp(uint condition) {
    uint found;
    __asm__ __volatile__("{ .reg .pred p; setp.ne.u32 p, %1, 0; vote.sync.ballot.b32 %0, p, 0xffffffff; }" : "=r"(found) : "r"(condition));
    return found;
}
% else:
#define DECLARE_EXCHANGE local float8 exchange[GROUP];
<<<<<<< HEAD
#define multiply_add(a, b, c) simulate_multiply_add(a, b, c, exchange)
#define multiply_add_halves(a, b, c) simulate_multiply_add_halves(a, b, c, exchange)
#define swap(value, bit) simulate_swap(value, bit, exchange)

static float4 simulate_multiply_add(float4 a, float2 b, float4 c, local float8 *exchange) {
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

// A half's bits are those of a float 2^112 times smaller, but for its subnormals.
static uint to_half(float value) {
    const float size = fmin(fabs(value), 65536.0f);
    const uint bits = as_uint(size) - (112u << 23);
    return as_uint(value) >> 31 << 15 | (size < 0x1p-14f ? (uint)rint(size * 0x1p24f) : (bits + 0xfffu + (bits >> 13 & 1)) >> 13);
}

static float from_half(uint bits) {
    const uint size = bits & 0x7fff;
    return (bits & 0x8000 ? -1 : 1) * (size < 0x400 ? size * 0x1p-24f : size < 0x7c00 ? as_float((size << 13) + (112u << 23)) : INFINITY);
}

static uint to_halves(float first, float second) {
    return to_half(first) | to_half(second) << 16;
}

// Every half is a number that simulate_multiply_add reads whole.
static float4 simulate_multiply_add_halves(uint4 a, uint2 b, float4 c, local float8 *exchange) {
    for (uint turn = 0; turn < 2; turn++, a >>= 16, b >>= 16)
        c = simulate_multiply_add((float4)(from_half(a.s0), from_half(a.s1), from_half(a.s2), from_half(a.s3)),
                                  (float2)(from_half(b.s0), from_half(b.s1)), c, exchange);
    return c;
}

static float simulate_swap(float value, uint bit, local float8 *exchange) {
    exchange[get_local_id(0)] = value;
    barrier(CLK_LOCAL_MEM_FENCE);
    value = exchange[get_local_id(0) ^ bit].s0;
    barrier(CLK_LOCAL_MEM_FENCE);
    return value;
}
=======
// PoCL 3 lets work-groups share a local array that is passed to a function which the compiler has not inlined.
#define SIMULATED static inline __attribute__((always_inline))
#define sync_warp() barrier(CLK_LOCAL_MEM_FENCE)
#define SKIP_UNLESS_ANY_IN_WARP(condition)  // the other warps need this one at their barriers
>>>>>>> main
% endif
<%include file="/templates/tensor/${'single' if real == 'float' else 'double'}.mako"/>

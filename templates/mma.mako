## Warp-level matrix multiply-accumulate on NVIDIA's tensor cores: mma(a, b, c) = a b + c, in TF32 or fp64. Of a 16 x 8
## matrix a, an 8 x 8 matrix b and their 16 x 8 product c, lane 4 g + t of the warp holds the fragments
##     a = (a[g][t], a[g + 8][t], a[g][t + 4], a[g + 8][t + 4])      b = (b[t][g], b[t + 4][g])
##     c = (c[g][2t], c[g][2t + 1], c[g + 8][2t], c[g + 8][2t + 1])
## The four lanes of one g are a quad. For mma_fp16, a is 16 x 16 and b is 16 x 8, and each of their entries above is
## two fp16 in a uint: positions t and t + 4 along the inner dimension stand for 4t, 4t + 1 and for 4t + 2, 4t + 3.
## With tensor_cores = "simulated" the same functions go through `exchange`, a local float8 for each
## work-item, so that any device can run and check a kernel that uses them.

// shuffle_xor(value, bit) is the value in the lane whose number differs in that bit.
% if tensor_cores == "sm_90":
#define DECLARE_EXCHANGE
#define QUICK(function) native_##function
#define sync_warp() __asm__ __volatile__("bar.warp.sync 0xffffffff;" ::: "memory")
#define SKIP_UNLESS_ANY_IN_WARP(condition) if (!any_in_warp(condition)) continue

static inline uint any_in_warp(uint condition) {
    uint found;
    __asm__ __volatile__("{ .reg .pred p; setp.ne.u32 p, %1, 0; vote.sync.ballot.b32 %0, p, 0xffffffff; }" : "=r"(found) : "r"(condition));
    return found;
}
% else:
#define DECLARE_EXCHANGE local float8 exchange[GROUP];
#define QUICK(function) function  // other drivers may keep only 12 bits of a native one
// PoCL 3 lets work-groups share a local array that is passed to a function which the compiler has not inlined.
#define SIMULATED static inline __attribute__((always_inline))
#define sync_warp() barrier(CLK_LOCAL_MEM_FENCE)
#define SKIP_UNLESS_ANY_IN_WARP(condition)  // the other warps need this one at their barriers
#define shuffle_xor(value, bit) simulate_shuffle_xor(value, bit, (local real *)exchange)

SIMULATED real simulate_shuffle_xor(real value, uint bit, local real *exchange) {
    exchange[get_local_id(0)] = value;
    barrier(CLK_LOCAL_MEM_FENCE);
    value = exchange[get_local_id(0) ^ bit];
    barrier(CLK_LOCAL_MEM_FENCE);
    return value;
}
% endif
<%include file="/templates/mma/${'single' if real == 'float' else 'double'}.mako"/>

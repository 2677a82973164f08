## Part of layout.mako: subgroup.mako's functions through local memory, so that any device can run and check a kernel
## with any vendor's layout. The product finds its operands by the vendor's table alone, without the renumbering.
<% word = "uint" if unit.element == "fp16" else real %>\
typedef union {
    struct { RowFragment rows; Terms terms; } operands;
    uint4 words;
} Exchange;
#define DECLARE_EXCHANGE local Exchange exchange[GROUP];
#define EXCHANGE , exchange
#define EXCHANGE_PARAMETER , local Exchange *exchange
// PoCL 3 lets work-groups share a local array that is passed to a function which the compiler has not inlined.
#define TILE_FUNCTION static inline __attribute__((always_inline))
#define UNROLL_PRODUCTS _Pragma("unroll 1")  // each copy of a barrier costs a CPU's compiler much time
#define MAYBE_ANY_LANE(condition) true
#define SKIP_UNLESS_ANY_LANE(condition)  // the other subgroups need this one at their barriers
#define sync_lanes() barrier(CLK_LOCAL_MEM_FENCE)
#define shuffle_words(words, mask) simulate_shuffle(words, mask, exchange)
#define shuffle_xor(value, mask) as_vec(shuffle_words(as_uint4((vec)(value)), mask)).s0

TILE_FUNCTION uint4 simulate_shuffle(uint4 words, uint mask, local Exchange *exchange) {
    exchange[get_local_id(0)].words = words;
    barrier(CLK_LOCAL_MEM_FENCE);
    words = exchange[get_local_id(0) ^ mask].words;
    barrier(CLK_LOCAL_MEM_FENCE);
    return words;
}

% if unit.element == "fp16":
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

static uint fp16_pair(float first, float second) {
    return to_fp16(first) | to_fp16(second) << 16;
}
#define ELEMENT(words, e) from_fp16((words)[(e) / 2] >> (e) % 2 * 16)
% elif unit.element == "tf32":
#define ELEMENT(words, e) as_float(as_uint((words)[e]) & 0xffffe000u)
% else:
#define ELEMENT(words, e) (words)[e]
% endif

TILE_FUNCTION SumFragment instruction(RowFragment rows, Terms terms, SumFragment sums, local Exchange *exchange) {
    const uint lane = LANE;
    local Exchange *lanes = exchange + get_local_id(0) - lane;
    lanes[lane].operands.rows = rows;
    lanes[lane].operands.terms = terms;
    barrier(CLK_LOCAL_MEM_FENCE);
    real products[${unit.sums.size}];
    for (uint e = 0; e < ${unit.sums.size}; e++) {
        products[e] = 0;
        for (uint k = 0; k < DEPTH; k++) {
% for name, operand in (("rows", unit.rows), ("terms", unit.terms)):
<% lane, element = unit.source_of(operand) %>\
            const real of_${name} = ELEMENT((local const ${word} *)&lanes[${lane}].operands.${name}, ${element});
% endfor
            products[e] += of_rows * of_terms;
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    return sums + (SumFragment)(${", ".join(f"products[{e}]" for e in range(unit.sums.size))});
}

## Part of layout.mako: subgroup.mako's functions through local memory, so that any device can run and check a kernel
## with any vendor's layout. The product finds its operands by the vendor's table alone, without the renumbering.
<%
    fp16, depth = unit.element == "fp16", unit.depth
    stored = "ushort" if fp16 else real
    vendors = lambda fragment, axis: fragment.index(fragment.bits(axis))
%>\
// One for each subgroup. An operand is held as a plain matrix, with a vector over k for each of its rows or columns.
typedef union {
    struct { ${stored}${depth} rows[ROW_LANES * ${unit.own_rows}], terms[COLUMNS]; } operands;
    uint4 words[SUBGROUP];
} Exchange;
#define DECLARE_EXCHANGE local Exchange exchanges[GROUP / SUBGROUP]; local Exchange *exchange = exchanges + get_local_id(0) / SUBGROUP;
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
    exchange->words[LANE] = words;
    barrier(CLK_LOCAL_MEM_FENCE);
    words = exchange->words[LANE ^ mask];
    barrier(CLK_LOCAL_MEM_FENCE);
    return words;
}

% if fp16:
// An fp16's bits are those of a float 2^112 times smaller, but for its subnormals.
static uint to_fp16(float value) {
    const float size = fmin(fabs(value), 65536.0f);
    const uint bits = as_uint(size) - (112u << 23);
    return as_uint(value) >> 31 << 15 | (size < 0x1p-14f ? (uint)rint(size * 0x1p24f) : (bits + 0xfffu + (bits >> 13 & 1)) >> 13);
}

static float${depth} from_fp16(ushort${depth} halves) {
    const uint${depth} bits = convert_uint${depth}(halves), size = bits & 0x7fffu;
    const uint${depth} subnormal = as_uint${depth}(convert_float${depth}(size) * 0x1p-24f), normal = (size << 13) + (112u << 23);
    return as_float${depth}(bits >> 15 << 31 | (size < 0x400u ? subnormal : size < 0x7c00u ? normal : as_uint(INFINITY)));
}

static uint fp16_pair(float first, float second) {
    return to_fp16(first) | to_fp16(second) << 16;
}
#define VALUES(held) from_fp16(held)
% elif unit.element == "tf32":
#define VALUES(held) as_float${depth}(as_uint${depth}(held) & 0xffffe000u)
% else:
#define VALUES(held) (held)
% endif

TILE_FUNCTION SumFragment instruction(RowFragment rows, Terms terms, SumFragment sums, local Exchange *exchange) {
    const uint lane = LANE;
% for name, axis, operand in (("rows", "r", unit.rows), ("terms", "c", unit.terms)):
    const union { ${"RowFragment" if name == "rows" else "Terms"} whole; ${stored} elements[${operand.size}]; } own_${name} = {${name}};
    for (uint e = 0; e < ${operand.size}; e++)
        ((local ${stored} *)&exchange->operands.${name}[${vendors(operand, axis)}])[${vendors(operand, "k")}] = own_${name}.elements[e];
% endfor
    barrier(CLK_LOCAL_MEM_FENCE);
    real dots[${unit.sums.size}];
    for (uint e = 0; e < ${unit.sums.size}; e++) {
        const uint r = ${vendors(unit.sums, "r")}, c = ${vendors(unit.sums, "c")};
        const ${real}${depth} products = VALUES(exchange->operands.rows[r]) * VALUES(exchange->operands.terms[c]);
        dots[e] = ${" + ".join(f"products.s{k:x}" for k in range(depth))};
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    return sums + (SumFragment)(${", ".join(f"dots[{e}]" for e in range(unit.sums.size))});
}

## Part of layout.mako: the instruction itself, and what the lanes of a subgroup do together, in the vendor's words.
## simulated.mako defines the same names.
<% vendor = unit.subgroup %>\
#define DECLARE_EXCHANGE
#define EXCHANGE
#define EXCHANGE_PARAMETER
#define TILE_FUNCTION static inline __attribute__((always_inline))
#define UNROLL_PRODUCTS _Pragma("unroll")
% if vendor:
${vendor.preamble}
#undef KERNEL
#define KERNEL kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) ${vendor.kernel_attribute}
#define MAYBE_ANY_LANE(condition) any_lane(condition)
#define SKIP_UNLESS_ANY_LANE(condition) if (!any_lane(condition)) continue

TILE_FUNCTION uint shuffle_word(uint word, uint mask) {
    ${vendor.shuffle_xor}
}

TILE_FUNCTION uint any_lane(uint condition) {
    ${vendor.any}
}

TILE_FUNCTION void sync_lanes(void) {
    ${vendor.sync}
}

static inline uint fp16_pair(float first, float second) {
    ${vendor.fp16_pair}
}
% else:
#define shuffle_word(word, mask) (word)  // a lane works alone
% endif

// The value in the lane whose number differs in the bits of `mask`.
TILE_FUNCTION uint4 shuffle_words(uint4 words, uint mask) {
    return (uint4)(${", ".join(f"shuffle_word(words.s{i}, mask)" for i in range(4))});
}

TILE_FUNCTION real shuffle_xor(real value, uint mask) {
% if real == "float":
    return as_float(shuffle_word(as_uint(value), mask));
% else:
    const uint2 words = as_uint2(value);
    return as_double((uint2)(shuffle_word(words.s0, mask), shuffle_word(words.s1, mask)));
% endif
}

TILE_FUNCTION SumFragment instruction(RowFragment rows, Terms terms, SumFragment sums) {
    ${unit.code}
}

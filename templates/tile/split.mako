## Part of layout.mako: single precision from elements of 11 bits. Each operand is split into high + low, and the three
## largest products are added: for product from 0 to PRODUCTS - 1, rows_for(product, ...) x terms_for(product, ...).
## The two small ones come first, while the sums are small too.
#define PRODUCTS 3
#define HIGH(x, n) as_float##n((as_uint##n(x) + 0x1000u) & 0xffffe000u)  // a floatn, rounded to 11 bits

% if unit.element == "tf32":
// 3xTF32. The instruction cuts an operand off at 11 bits, so the operand is its own high part, and LOW is the rest.
#define LOW(x, n) ((x) - as_float##n(as_uint##n(x) & 0xffffe000u))

static inline Rows rows_for(uint product, Rows rows) {
    for (uint i = 0; i < ROW_FRAGMENTS && product == 0; i++) rows.fragments[i] = LOW(rows.fragments[i], ${unit.rows.size});
    return rows;
}

static inline Terms terms_for(uint product, Terms terms) {
    return product == 1 ? LOW(terms, ${unit.terms.size}) : terms;
}

// Cutting off makes every product a little too small. Where that would show, the high parts are rounded instead.
static inline Rows rounded_rows_for(uint product, Rows rows) {
    for (uint i = 0; i < ROW_FRAGMENTS; i++) {
        const RowFragment high = HIGH(rows.fragments[i], ${unit.rows.size});
        rows.fragments[i] = product == 0 ? rows.fragments[i] - high : high;
    }
    return rows;
}

static inline Terms rounded_terms_for(uint product, Terms terms) {
    const Terms high = HIGH(terms, ${unit.terms.size});
    return product == 1 ? terms - high : high;
}
% else:
// Split fp16, which holds 22 bits of values up to 65504, down to a last place of 2^-24.
typedef struct { Rows high, low; } SplitRows;
typedef uint${unit.terms.size} SplitTerms;  // the high parts, then the low parts

static inline SplitRows split_rows(const vec values[OWN_DEPTH]) {
    vec high[OWN_DEPTH], low[OWN_DEPTH];
    #pragma unroll
    for (uint j = 0; j < OWN_DEPTH; j++) high[j] = HIGH(values[j], 4), low[j] = values[j] - high[j];
    SplitRows rows;
    rows.high = to_rows(high), rows.low = to_rows(low);
    return rows;
}

// A step with only DEPTH / 2 features takes only the first two products. Its rows have the high parts and then the low
// parts of the first half of `values`, and its terms have each feature twice.
static inline Rows split_half_step(const vec values[OWN_DEPTH]) {
    vec parts[OWN_DEPTH];
    #pragma unroll
    for (uint j = 0; j < OWN_DEPTH / 2; j++) parts[j] = HIGH(values[j], 4), parts[OWN_DEPTH / 2 + j] = values[j] - parts[j];
    return to_rows(parts);
}

// The order of a step's features that puts the first half of them in the first half of every lane's values.
static inline uint feature_in_step(uint k) {
    const uint own = OWN_DEPTH / 2;
    return k / own % 2 * (DEPTH / 2) + k / OWN_DEPTH * own + k % own;
}

static inline SplitTerms split_terms(const float values[OWN_TERMS]) {
    float high[OWN_TERMS], low[OWN_TERMS];
    for (uint e = 0; e < OWN_TERMS; e++) high[e] = HIGH(values[e], ), low[e] = values[e] - high[e];
    return (SplitTerms)(${", ".join(f"fp16_pair({part}[{e}], {part}[{e + 1}])" for part in ("high", "low") for e in range(0, unit.terms.size, 2))});
}

static inline Rows rows_for(uint product, SplitRows rows) {
    if (product == 0) return rows.low;
    return rows.high;
}

static inline Terms terms_for(uint product, SplitTerms terms) {
    return product == 1 ? terms.hi : terms.lo;
}
% endif

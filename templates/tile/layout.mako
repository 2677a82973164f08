## The tile product sums[r][c] += rows[r][k] * terms[c][k], for the Instruction `unit` (clcluster/runtime/fragments.py).
## It looks the same to a kernel on every vendor's matrix units, and in plain arithmetic:
##
##                                         k: DEPTH                          c: COLUMNS
##     a strip of ROW_LANES vecs    | OWN_DEPTH |         |   ...   | OWN_COLUMNS |         |
##     this lane's vec, ROW_LANE    ^ FIRST_K                       ^ FIRST_COLUMN
##
## The SUBGROUP lanes work together. Each has one vec of rows, and shares it with PARTNERS - 1 others, which have the
## other columns of its sums. Terms are packed beforehand, one Terms for each lane: see term_column and term_depth.
## A kernel starts with DECLARE_EXCHANGE. Every lane must reach multiply_add and the functions of subgroup.mako, and in
## the simulated form, every work-item of the group.
<%
    fp16, n_instructions = unit.element == "fp16", width // unit.own_rows
    word, per_word = ("uint", 2) if fp16 else (real, 1)
    vector = lambda scalar, n: f"{scalar}{n}".removesuffix("1")
    def fragment(elements):
        pairs = [f"fp16_pair({a}, {b})" for a, b in zip(elements[::2], elements[1::2])]
        return ", ".join(pairs if fp16 else elements)
    def own(name, operand, axis, i):
        return [f"{name}[{operand.own_index(axis, e)}].s{i * unit.own_rows + operand.own_index('r', e)}" for e in range(operand.size)]
    places = unit.sums.lanes.split()
    stride = lambda axis: 1 << places.index(unit.sums.lane_bits(axis)[0]) if unit.sums.lane_bits(axis) else 1
%>\
#define SUBGROUP ${unit.n_lanes}
#define ROW_LANES ${unit.row_lanes}
#define PARTNERS ${unit.partners}
#define DEPTH ${unit.depth}
#define OWN_DEPTH ${unit.own_depth}
#define COLUMNS ${unit.columns}
#define OWN_COLUMNS ${unit.own_columns}
#define DEPTH_LANES (DEPTH / OWN_DEPTH)  // PARTNERS, or 1 if each partner holds every k
#define PARTNER_STRIDE ${stride("c")}
#define LANE ((uint)get_local_id(0) % SUBGROUP)
#define ROW_LANE (LANE / ${stride("r")} % ROW_LANES)
#define PARTNER (LANE / PARTNER_STRIDE % PARTNERS)
#define FIRST_K (PARTNER % DEPTH_LANES * OWN_DEPTH)
#define FIRST_COLUMN (PARTNER * OWN_COLUMNS)
#define ROW_FRAGMENTS ${n_instructions}  // the instructions that a vec of rows takes
#define OWN_TERMS ${unit.terms.size}
#if GROUP < SUBGROUP
#error Matrix units need a work-group of at least one subgroup.
#endif

typedef ${vector(word, unit.rows.size // per_word)} RowFragment;
typedef ${vector(word, unit.terms.size // per_word)} Terms;
typedef ${vector(real, unit.sums.size)} SumFragment;
typedef struct { RowFragment fragments[ROW_FRAGMENTS]; } Rows;

% if unit.simulated:
<%include file="/templates/tile/simulated.mako"/>
% else:
<%include file="/templates/tile/subgroup.mako"/>
% endif

// The column and the k of element e of a lane's Terms.
static inline uint term_column(uint lane, uint e) { return ${unit.terms.index(unit.column_bits)}; }
static inline uint term_depth(uint lane, uint e) { return ${unit.terms.index(unit.depth_bits)}; }

// Where a lane has n_tiles tiles at once, terms are packed so that all its columns are consecutive. This is the place,
// among those n_tiles x COLUMNS, of a column of one tile.
static inline uint column_in_block(uint tile, uint column, uint n_tiles) {
    return (column / OWN_COLUMNS * n_tiles + tile) * OWN_COLUMNS + column % OWN_COLUMNS;
}

static inline Terms to_terms(const real values[OWN_TERMS]) {
    return (Terms)(${fragment([f"values[{e}]" for e in range(unit.terms.size)])});
}

// values[j] is the lane's vec of rows at FIRST_K + j.
static inline Rows to_rows(const vec values[OWN_DEPTH]) {
    Rows rows;
% for i in range(n_instructions):
    rows.fragments[${i}] = (RowFragment)(${fragment(own("values", unit.rows, "k", i))});
% endfor
    return rows;
}

// sums[j] is the lane's vec of rows in column FIRST_COLUMN + j.
#define multiply_add(sums, rows, terms) multiply_add_tile(sums, rows, terms EXCHANGE)
TILE_FUNCTION void multiply_add_tile(vec sums[OWN_COLUMNS], Rows rows, Terms terms EXCHANGE_PARAMETER) {
    SumFragment fragments[ROW_FRAGMENTS];
% for i in range(n_instructions):
    fragments[${i}] = (SumFragment)(${", ".join(own("sums", unit.sums, "c", i))});
% endfor
    UNROLL_PRODUCTS
    for (uint i = 0; i < ROW_FRAGMENTS; i++) fragments[i] = instruction(rows.fragments[i], terms, fragments[i] EXCHANGE);
% for i in range(n_instructions):
    ${" ".join(f"{to} = fragments[{i}].s{e:x};" for e, to in enumerate(own("sums", unit.sums, "c", i)))}
% endfor
}

// Runs a statement for each bit in which the numbers of n partners differ, as from_partner takes it.
#define FOR_PARTNERS(bit, n) UNROLL_PRODUCTS for (uint bit = 1; bit < (n); bit *= 2)
#define from_partner(value, bit) as_vec(shuffle_words(as_uint4(value), (bit) * PARTNER_STRIDE))
#define integers_from_partner(value, bit) as_ivec(shuffle_words(as_uint4(value), (bit) * PARTNER_STRIDE))

// Adds up n values over the partners. Each is left with n / PARTNERS of the sums, those from PARTNER * n / PARTNERS on,
// at the start of `values`: at each turn it keeps half of what it has, and hands on the rest.
#define share_out_sums(values, n) share_out(values, n EXCHANGE)
TILE_FUNCTION void share_out(real *values, uint n EXCHANGE_PARAMETER) {
    UNROLL_PRODUCTS
    for (uint bit = PARTNERS / 2; bit > 0; bit /= 2) {
        const uint kept = n / PARTNERS * bit;
        UNROLL_PRODUCTS
        for (uint i = 0; i < kept; i++) {
            const real lower = values[i], upper = values[kept + i];
            values[i] = (PARTNER & bit ? upper : lower) + shuffle_xor(PARTNER & bit ? lower : upper, bit * PARTNER_STRIDE);
        }
    }
}

// Runs a statement for each vec of a tile's sums[STRIPS][OWN_COLUMNS].
#define FOR_OWN(strip, c) _Pragma("unroll") for (uint strip = 0; strip < STRIPS; strip++) _Pragma("unroll") for (uint c = 0; c < OWN_COLUMNS; c++)

// array[i], read so that neighbours share one load. The array must start at a multiple of two reals.
static inline real in_pairs(global const real *array, uint i) {
    const real2 pair = ((global const real2 *)array)[i / 2];
    return i % 2 ? pair.s1 : pair.s0;
}

% if unit.element in ("fp16", "tf32"):
<%include file="/templates/tile/split.mako"/>
% else:
#define PRODUCTS 1
#define rows_for(product, rows) ((void)(product), rows)
#define terms_for(product, terms) (terms)
% endif

## The product left' x right of two blocks of 16 features, summed over data rows, which play the part of k here.
## The kernel includes layout.mako, and the instruction must be `symmetric`: a lane then holds the same part of both
## operands. Its values[i][j] are feature OWN_FEATURE(i) of its j-th row. Partners have other rows, in any order.
<%
    own_features = 16 // unit.columns
    n_strips = own_features // unit.own_rows
    def elements(operand, name, feature):
        return ", ".join(f"{name}[{feature} + {operand.own_index('r', e)}][{operand.own_index('k', e)}]" for e in range(operand.size))
%>\
#define BLOCK 16
#define OWN_FEATURES ${own_features}
#define OWN_FEATURE(i) ((i) * COLUMNS + ROW_LANE)
#define GRAM_FRAGMENTS ${n_strips * own_features}

// sums += left' x right. Tensor cores cut the operands off at 11 bits if they take TF32: see split.mako.
#define add_gram(sums, left, right) add_gram_block(sums, left, right EXCHANGE)
TILE_FUNCTION void add_gram_block(SumFragment sums[GRAM_FRAGMENTS], real left[OWN_FEATURES][OWN_DEPTH],
                                  real right[OWN_FEATURES][OWN_DEPTH] EXCHANGE_PARAMETER) {
    UNROLL_PRODUCTS
    for (uint i = 0; i < GRAM_FRAGMENTS; i++) {
        const uint down = i / OWN_FEATURES * ${unit.own_rows}, across = i % OWN_FEATURES;
        const RowFragment rows = (RowFragment)(${elements(unit.rows, "left", "down")});
        sums[i] = instruction(rows, (Terms)(${elements(unit.terms, "right", "across")}), sums[i] EXCHANGE);
    }
}

// Writes the lane's part of the sums to block[left feature][right feature].
TILE_FUNCTION void store_gram(local real block[BLOCK][BLOCK], const SumFragment sums[GRAM_FRAGMENTS]) {
    const uint lane = LANE;
    #pragma unroll
    for (uint i = 0; i < GRAM_FRAGMENTS; i++) {
        real own[${unit.sums.size}];
        vstore${unit.sums.size}(sums[i], 0, own);
        #pragma unroll
        for (uint e = 0; e < ${unit.sums.size}; e++) {
            const uint r = ${unit.sums.index(unit.sums.bits("r"))}, c = ${unit.sums.index(unit.sums.bits("c"))};
            block[i / OWN_FEATURES * ${unit.own_rows} * COLUMNS + r][i % OWN_FEATURES * COLUMNS + c] = own[e];
        }
    }
}

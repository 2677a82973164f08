<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
<%include file="/templates/exp.mako"/>
<%include file="/kernels_cl/mixture/responsibilities.mako"/>
<%include file="/templates/tile/layout.mako"/>
<%include file="/templates/tile/gram.mako"/>
<%namespace file="/kernels_cl/mixture/covariance_tile.mako" import="define_feature"/>
<% triangle, tf32 = cov_tile.shape == "triangle", unit.element == "tf32" %>\
#define MEMBERS ${members}
#define RUN ${run}
#define OWN_ROOTS (RUN / SUBGROUP)
#define FOURS (RUN / PARTNERS / 4)  // partners take turns at four rows
#define HEIGHT ${cov_tile.height}
#define SIDES ${1 if triangle else 2}  // a triangle's left and right features are the same
#define FOR_FEATURES(side, i) _Pragma("unroll") for (uint side = 0; side < SIDES; side++) _Pragma("unroll") for (uint i = 0; i < OWN_FEATURES; i++)

static inline real one_of(real4 four, uint i) {
    return i == 0 ? four.s0 : i == 1 ? four.s1 : i == 2 ? four.s2 : four.s3;
}

// scatter_gpu.cl on matrix units: with u = sqrt(r) d, a covariance tile of up to BLOCK x BLOCK is the GEMM u'u. A subgroup
// takes one tile of MEMBERS components, RUN rows at a time, and writes it to partials[split][tile][slot][component].
KERNEL void scatter_tensor(global const real *restrict x, uint first_segment, uint n_segments,
                           global const real *restrict scores, uint n_scores, global const real *restrict row_max,
                           global const real *restrict scale, global const real *restrict centres, uint n_components,
                           global real *restrict partials, uint n_splits) {
    DECLARE_EXCHANGE
    local real4 all_roots[GROUP / SUBGROUP][MEMBERS * RUN / 4];
    local real all_blocks[GROUP / SUBGROUP][BLOCK][BLOCK];
    local real4 *roots = all_roots[get_local_id(0) / SUBGROUP];
    local real (*block)[BLOCK] = all_blocks[get_local_id(0) / SUBGROUP];
    const uint subgroup = get_global_id(0) / SUBGROUP, n_packs = (n_components + MEMBERS - 1) / MEMBERS;
    const uint first_k = subgroup % n_packs * MEMBERS;
    const uint tile_index = subgroup / n_packs % ${cov_tile.count}, split = subgroup / n_packs / ${cov_tile.count};
${define_feature("tile_index")}\
    uint features[SIDES][OWN_FEATURES];
    real centre[MEMBERS][SIDES][OWN_FEATURES], count[MEMBERS] = {0}, linear[MEMBERS][OWN_FEATURES] = {{0}};
    SumFragment total[MEMBERS][GRAM_FRAGMENTS] = {{0}};
    FOR_FEATURES(side, i) {
        features[side][i] = FEATURE(side * HEIGHT + min(OWN_FEATURE(i), HEIGHT - 1u));
        #pragma unroll
        for (uint m = 0; m < MEMBERS; m++)
            centre[m][side][i] = centres[(ulong)min(first_k + m, n_components - 1) * ${cov_tile.n_features} + features[side][i]];
    }

    for (uint base = 0; base < n_segments * SEGMENT; base += n_splits * RUN) {
        const bool inside = split < n_splits && base + split * RUN < n_segments * SEGMENT;
        const uint first = inside ? base + split * RUN : 0;
        global const real *rows = x + row_start(first_segment * SEGMENT + first, ${cov_tile.n_features});
        real4 values[FOURS][SIDES][OWN_FEATURES];
        #pragma unroll
        for (uint four = 0; four < FOURS; four++) FOR_FEATURES(side, i)
            values[four][side][i] = ((global const real4 *)(rows + (ulong)features[side][i] * TILE) + PARTNER)[four * PARTNERS];

        // The lanes share out the roots of the responsibilities, and pass them on through local memory.
        real own[MEMBERS][OWN_ROOTS];
        #pragma unroll
        for (uint i = 0; i < OWN_ROOTS; i++) {
            const uint row = first + i * SUBGROUP + LANE;
            const real own_max = row_max[row], row_root = inside ? ${"native_sqrt" if ptx and real == "float" else "sqrt"}(scale[row]) : 0;
            #pragma unroll
            for (uint m = 0; m < MEMBERS; m++) {
                const uint k = min(first_k + m, n_components - 1);
                const real gap = scores[scores_start(first / SEGMENT, k, n_scores) + row % SEGMENT] - own_max;
                own[m][i] = (gap > EXP_CUTOFF ? row_root : 0) * exp_negative(gap * 0.5f);
            }
        }
        sync_lanes();
        #pragma unroll
        for (uint i = 0; i < MEMBERS * OWN_ROOTS; i++) ((local real *)roots)[i * SUBGROUP + LANE] = own[i / OWN_ROOTS][i % OWN_ROOTS];
        sync_lanes();

        UNROLL_PRODUCTS
        for (uint m = 0; m < MEMBERS; m++) {
            real square = 0, run_linear[OWN_FEATURES] = {0};
            for (uint i = 0; i < OWN_ROOTS; i++) square += own[m][i] * own[m][i];
            count[m] += square;
            SKIP_UNLESS_ANY_LANE(square > 0);
% if real == "float":
            // Matrix units may round sums towards zero, so each run starts afresh.
            SumFragment high[GRAM_FRAGMENTS] = {0}, low[GRAM_FRAGMENTS] = {0};
% endif
            UNROLL_PRODUCTS
            for (uint r = 0; r < 4 * FOURS; r += OWN_DEPTH) {
                const real4 four_roots = roots[m * (RUN / 4) + r / 4 * PARTNERS + PARTNER];
                real u[SIDES][OWN_FEATURES][OWN_DEPTH]${", rest[SIDES][OWN_FEATURES][OWN_DEPTH]" if tf32 else ""};
                FOR_FEATURES(side, i) {
                    #pragma unroll
                    for (uint j = 0; j < OWN_DEPTH; j++) {
                        const real root = one_of(four_roots, r % 4 + j);
                        u[side][i][j] = (one_of(values[r / 4][side][i], r % 4 + j) - centre[m][side][i]) * root;
% if triangle:
                        run_linear[i] += u[side][i][j] * root;
% endif
% if tf32:
                        rest[side][i][j] = LOW(u[side][i][j], );
% endif
                    }
                }
                add_gram(${"high" if real == "float" else "total[m]"}, u[0], u[SIDES - 1]);
% if tf32:
                add_gram(low, u[0], rest[SIDES - 1]);
%   if not triangle:
                add_gram(low, rest[0], u[1]);
%   endif
% endif
            }
            #pragma unroll
            for (uint i = 0; i < OWN_FEATURES; i++) linear[m][i] += run_linear[i];
% if real == "float":
            // A triangle's other small product of 3xTF32 is the transpose of the first, and its halves are averaged below.
            #pragma unroll
            for (uint i = 0; i < GRAM_FRAGMENTS; i++) total[m][i] += high[i] + ${2 if triangle else 1} * low[i];
% endif
        }
    }

    UNROLL_PRODUCTS
    for (uint m = 0; m < MEMBERS; m++) {
        sync_lanes();
        store_gram(block, total[m]);
        sync_lanes();
% if triangle:
        UNROLL_PRODUCTS
        for (uint bit = 1; bit < SUBGROUP; bit *= 2) count[m] += shuffle_xor(count[m], bit);
        UNROLL_PRODUCTS
        for (uint i = 0; i < OWN_FEATURES; i++) FOR_PARTNERS(bit, PARTNERS) linear[m][i] += shuffle_xor(linear[m][i], bit * PARTNER_STRIDE);
% endif
        if (split < n_splits && first_k + m < n_components) {
            global real *out = partials + ((ulong)split * ${cov_tile.count} + tile_index) * ${cov_tile.n_slots} * n_components + first_k + m;
            #pragma unroll 1
            for (uint e = LANE; e < HEIGHT * HEIGHT; e += SUBGROUP) {
                const uint i = e / HEIGHT, j = e % HEIGHT;
% if triangle:
                if (j <= i) out[(1 + HEIGHT + i * (i + 1) / 2 + j) * n_components] = (block[i][j] + block[j][i]) / 2;
% else:
                out[e * n_components] = block[i][j];
% endif
            }
% if triangle:
            if (LANE == 0) out[0] = count[m];
            #pragma unroll
            for (uint i = 0; i < OWN_FEATURES; i++)
                if (PARTNER == 0 && OWN_FEATURE(i) < HEIGHT) out[(1 + OWN_FEATURE(i)) * n_components] = linear[m][i];
% endif
        }
    }
}

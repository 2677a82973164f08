<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
<%include file="/templates/exp.mako"/>
<%include file="/kernels_cl/mixture/responsibilities.mako"/>
<%include file="/templates/mma.mako"/>
<%namespace file="/kernels_cl/mixture/covariance_tile.mako" import="define_feature"/>
<%
    single, triangle = real == "float", cov_tile.shape == "triangle"
    unroll = "#pragma unroll" if tensor_cores == "sm_90" else "#pragma unroll 1"
%>\
#define MEMBERS ${members}
#define RUN ${run}
#define OWN (RUN / 32)
#define HEIGHT ${cov_tile.height}
#define COLUMNS ${2 if triangle else 4}
// scatter_gpu.cl on tensor cores: with u = sqrt(r) d, a covariance tile of up to 16 x 16 is the GEMM u'u. A warp takes
// one tile of MEMBERS components, RUN rows at a time, and writes it to partials[split][tile][slot][component].
// Lane 4 g + t has the tile's columns g and g + 8, on each side, for rows 4 t to 4 t + 3 of every 16.
// Sums on tensor cores round towards zero, so in single precision each run starts afresh.
KERNEL void scatter_tensor(global const real *restrict x, uint first_segment, uint n_segments,
                           global const real *restrict scores, uint n_scores, global const real *restrict row_max,
                           global const real *restrict scale, global const real *restrict centres, uint n_components,
                           global real *restrict partials, uint n_splits) {
    DECLARE_EXCHANGE
    local real4 all_roots[GROUP / 32][MEMBERS * RUN / 4];
    local real all_results[GROUP / 32][16 * 16 + 3 * 32];
    local real4 *roots = all_roots[get_local_id(0) / 32];
    local real *results = all_results[get_local_id(0) / 32];
    const uint lane = get_local_id(0) % 32, g = lane / 4, t = lane % 4, warp = get_global_id(0) / 32;
    const uint n_packs = (n_components + MEMBERS - 1) / MEMBERS, first_k = warp % n_packs * MEMBERS;
    const uint tile_index = warp / n_packs % ${cov_tile.count}, split = warp / n_packs / ${cov_tile.count};
${define_feature("tile_index")}\
    uint features[COLUMNS];
    real centre[MEMBERS][COLUMNS], count[MEMBERS], linear[MEMBERS][2];
    real4 total[MEMBERS][2];
    #pragma unroll
    for (uint c = 0; c < COLUMNS; c++) features[c] = FEATURE(c / 2 * HEIGHT + min(c % 2 * 8 + g, HEIGHT - 1u));
    #pragma unroll
    for (uint m = 0; m < MEMBERS; m++) {
        for (uint c = 0; c < COLUMNS; c++)
            centre[m][c] = centres[(ulong)min(first_k + m, n_components - 1) * ${cov_tile.n_features} + features[c]];
        count[m] = linear[m][0] = linear[m][1] = 0;
        total[m][0] = total[m][1] = 0;
    }

    for (uint base = 0; base < n_segments * SEGMENT; base += n_splits * RUN) {
        const bool inside = split < n_splits && base + split * RUN < n_segments * SEGMENT;
        const uint first = inside ? base + split * RUN : 0;
        global const real *rows = x + row_start(first_segment * SEGMENT + first, ${cov_tile.n_features});
        real4 values[RUN / 16][COLUMNS];
        #pragma unroll
        for (uint i = 0; i < RUN / 16 * COLUMNS; i++)
            values[i / COLUMNS][i % COLUMNS] = ((global const real4 *)(rows + (ulong)features[i % COLUMNS] * TILE))[i / COLUMNS * 4 + t];
        real own[MEMBERS][OWN];
        #pragma unroll
        for (uint i = 0; i < OWN; i++) {
            const uint row = first + 32 * i + lane;
            const real own_max = row_max[row], row_root = inside ? ${"QUICK(sqrt)" if single else "sqrt"}(scale[row]) : 0;
            #pragma unroll
            for (uint m = 0; m < MEMBERS; m++) {
                const uint k = min(first_k + m, n_components - 1);
                const real gap = scores[scores_start(first / SEGMENT, k, n_scores) + row % SEGMENT] - own_max;
                own[m][i] = (gap > EXP_CUTOFF ? row_root : 0) * exp_negative(gap * 0.5f);
            }
        }
        sync_warp();
        #pragma unroll
        for (uint i = 0; i < MEMBERS * OWN; i++) ((local real *)roots)[32 * i + lane] = own[i / OWN][i % OWN];
        sync_warp();

        ${unroll}
        for (uint m = 0; m < MEMBERS; m++) {
            real square = 0;
            for (uint i = 0; i < OWN; i++) square += own[m][i] * own[m][i];
            count[m] += square;
            SKIP_UNLESS_ANY_IN_WARP(square > 0);
% if single:
            float4 high[2] = {0, 0}, low[2] = {0, 0};
% endif
            real run_linear[2] = {0, 0};
            ${unroll}
            for (uint step = 0; step < RUN / 8; step++) {
#define TWO(v) (step % 2 ? (real2)((v).s2, (v).s3) : (real2)((v).s0, (v).s1))
                const real4 four = roots[m * (RUN / 4) + step / 2 * 4 + t];
                const real2 root = TWO(four);
                real2 u[COLUMNS];
                #pragma unroll
                for (uint c = 0; c < COLUMNS; c++) u[c] = (TWO(values[step / 2][c]) - centre[m][c]) * root;
                const real4 a = (real4)(u[0].s0, u[1].s0, u[0].s1, u[1].s1);
                ${unroll}
                for (uint side = 0; side < 2; side++) {
                    const real2 b = u[COLUMNS - 2 + side];
% if triangle:
                    run_linear[side] += b.s0 * root.s0;
                    run_linear[side] += b.s1 * root.s1;
% endif
% if single:
                    high[side] = mma(a, b, high[side]);
                    low[side] = mma(a, LOW(b, 2), low[side]);
%   if not triangle:
                    low[side] = mma(LOW(a, 4), b, low[side]);
%   endif
% else:
                    total[m][side] = mma(a, b, total[m][side]);
% endif
                }
            }
            #pragma unroll
            for (uint side = 0; side < 2; side++) {
                linear[m][side] += run_linear[side];
% if single:
                // A triangle's other small product is the transpose of the first, and the two sides are averaged below.
                total[m][side] += high[side] + ${2 if triangle else 1} * low[side];
% endif
            }
        }
    }

    ${unroll}
    for (uint m = 0; m < MEMBERS; m++) {
        sync_warp();
        #pragma unroll
        for (uint side = 0; side < 2; side++) {
            local real *at = results + 16 * g + 8 * side + 2 * t;
            at[0] = total[m][side].s0, at[1] = total[m][side].s1, at[128] = total[m][side].s2, at[129] = total[m][side].s3;
            results[256 + 32 * side + lane] = linear[m][side];
        }
        results[320 + lane] = count[m];
        sync_warp();
        if (split < n_splits && first_k + m < n_components) {
            global real *out = partials + ((ulong)split * ${cov_tile.count} + tile_index) * ${cov_tile.n_slots} * n_components + first_k + m;
            #pragma unroll 1
            for (uint e = lane; e < HEIGHT * HEIGHT; e += 32) {
                const uint i = e / HEIGHT, j = e % HEIGHT;
% if triangle:
                if (j <= i) out[(1 + HEIGHT + i * (i + 1) / 2 + j) * n_components] = (results[16 * i + j] + results[16 * j + i]) / 2;
% else:
                out[e * n_components] = results[16 * i + j];
% endif
            }
% if triangle:
            if (lane <= HEIGHT) {  // the count, and the linear sums
                real sum = 0;
                #pragma unroll 1
                for (uint i = 0; i < (lane ? 4 : 32); i++) sum += results[(lane ? 252 + 4 * lane : 320) + i];
                out[lane * n_components] = sum;
            }
% endif
        }
    }
}

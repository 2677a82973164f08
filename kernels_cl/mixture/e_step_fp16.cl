<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
<%include file="/templates/exp.mako"/>
<%include file="/kernels_cl/mixture/responsibilities.mako"/>
<%include file="/templates/mma.mako"/>
<%namespace file="/templates/mma/rows.mako" import="column"/>
<%namespace file="/kernels_cl/mixture/logsumexp.mako" import="logsumexp_quad"/>
<%
    n_features, n_blocks, ptx = layout.n_features, -(-layout.n_features // 16), tensor_cores == "sm_90"
    unroll = "#pragma unroll" if ptx else "#pragma unroll 1"
%>\
#define D ${n_features}
#define BLOCKS ${n_blocks}
#define TILES ${n_tiles}
#define ROWS (2 * TILES)  // in fours, which lie 32 apart
#define SHRINKS(m) (float4)(shrink[2 * (m)], shrink[2 * (m)], shrink[2 * (m) + 1], shrink[2 * (m) + 1])
// e_step.cl for full covariances in single precision, where every mean lies within some tens of deviations of an origin.
// z = U'(x - mean) is then a split-fp16 GEMM on tensor cores, each number being high + low: see pack_fp16.cl. A warp
// keeps TILES tiles of 16 rows in registers, and takes two coordinates of a panel of eight components at a time. Lane
// 4 g + t has two rows of each tile, features 2 t and 2 t + 1 of every eight, and components 2 t and 2 t + 1.
// A row too large for fp16 is multiplied by a power of two, its `shrink`.
<%def name="add_coordinates(block, first, last, shrunk)">\
<% n = 2 - (last - first) % 2 %>\
            #pragma unroll 1
            for (uint j = ${first}; j < ${last}; j += ${n}, terms += ${32 * n * (block + 1)}) {
                uint4 fragments[${n * (block + 1)}];
                float4 z[${n}][TILES];
                #pragma unroll
                for (uint i = 0; i < ${n * (block + 1)}; i++) fragments[i] = terms[32 * i];
                #pragma unroll
                for (uint i = 0; i < ${n} * TILES; i++) {
                    const uint m = i % TILES;
                    z[i / TILES][m] = biases[4 * (j + i / TILES)]${" * SHRINKS(m)" if shrunk else ""};
                }
                ${unroll}
                for (uint i = 0; i < ${(3 * block + (3 if first % 16 else 2)) * n} * TILES; i++) {
                    const uint m = i % TILES, c = i / TILES % ${n}, product = i / TILES / ${n};
                    const uint4 high = highs[product / 3][m], low = lows[product / 3][m], b = fragments[c * ${block + 1} + product / 3];
                    const bool both = ${"false" if first % 16 else f"product == {3 * block + 1}"};
                    z[c][m] = mma_fp16(both ? (uint4)(high.s0, high.s1, low.s0, low.s1) : product % 3 == 1 ? low : high,
                                                  product % 3 ? (uint2)(b.s0, b.s1) : (uint2)(b.s2, b.s3), z[c][m]);
                }
                #pragma unroll
                for (uint i = 0; i < ${n} * TILES; i++) q[i % TILES] += z[i / TILES][i % TILES] * z[i / TILES][i % TILES];
            }
</%def>\
KERNEL void e_step_fp16(global const float *restrict x, uint first_segment, global const float4 *restrict panels,
                        uint n_panels, uint panels_per_range, global float4 *restrict scores, uint n_scores,
                        global float *restrict maxima, global float *restrict sums, global int *restrict bests,
                        global const float2 *restrict scaling) {
    DECLARE_EXCHANGE
    const uint lane = get_local_id(0) % 32, t = lane % 4, range = get_group_id(1);
    const uint row = get_global_id(0) / 32 * 8 * ROWS + lane - t;
    global const float *rows = x + row_start(first_segment * SEGMENT + row, D);
    float values[4 * BLOCKS][ROWS], shrink[ROWS], row_max[ROWS], sum[ROWS], least_shrink = 1;
    int best[ROWS];
    #pragma unroll
    for (uint i = 0; i < 4 * BLOCKS; i++) {
        const uint f = min(i / 2 * 8 + 2 * t + i % 2, D - 1u);
        const float2 own = scaling[f];
        const float scale = as_float(0x7f000000u - as_uint(own.s1));  // the reciprocal of a power of two
        #pragma unroll
        for (uint r = 0; r < ROWS; r += 4) {
            const float4 four = (((global const float4 *)(rows + f * TILE))[2 * r] - own.s0) * scale;
            values[i][r] = four.s0, values[i][r + 1] = four.s1, values[i][r + 2] = four.s2, values[i][r + 3] = four.s3;
        }
    }
    ${unroll}
    for (uint r = 0; r < ROWS; r++) {
        float largest = 0x1p14f;
        #pragma unroll
        for (uint i = 0; i < 4 * BLOCKS; i++) largest = fmax(largest, fabs(values[i][r]));
        largest = fmax(largest, shuffle_xor(largest, 1));
        largest = fmax(largest, shuffle_xor(largest, 2));
        shrink[r] = as_float(0x86000000u - (as_uint(largest) & 0x7f800000u));
        least_shrink = fmin(least_shrink, shrink[r]);
        row_max[r] = -REAL_MAX, sum[r] = 0, best[r] = 0;
    }
    uint4 highs[BLOCKS][TILES], lows[BLOCKS][TILES];
    #pragma unroll
    for (uint i = 0; i < BLOCKS * TILES; i++) {
        const uint b = i / TILES, m = i % TILES;
% for register in range(4):
<% f, r = f"4 * b + {register // 2 * 2}", f"2 * m + {register % 2}" %>\
        const uint2 split${register} = split_fp16(values[${f}][${r}] * shrink[${r}], values[${f} + 1][${r}] * shrink[${r}]);
% endfor
        highs[b][m] = (uint4)(split0.s0, split1.s0, split2.s0, split3.s0);
        lows[b][m] = (uint4)(split0.s1, split1.s1, split2.s1, split3.s1);
    }
% if ptx:
    const bool shrunk = any_in_warp(least_shrink < 1);
% endif

    for (uint n = range * panels_per_range; n < min((range + 1) * panels_per_range, n_panels); n++) {
        global const float4 *panel = panels + (ulong)n * ${size // 4}, *biases = panel + 2 + t;
        global const uint4 *terms = (global const uint4 *)panel + 2 + 4 * D + lane;
        const float2 constants = ((global const float2 *)panel)[t];
        float4 q[TILES];
        #pragma unroll
        for (uint m = 0; m < TILES; m++) q[m] = 0;
% for shrunk in (True, False)[: 1 + ptx]:
        ${"else " if not shrunk else "if (shrunk) " if ptx else ""}{
%   for first in range(0, n_features, 8):
${add_coordinates(first // 16, first, min(first + 8, n_features), shrunk)}\
%   endfor
%   if shrunk:
            #pragma unroll
            for (uint m = 0; m < TILES; m++) {
                const float4 grown = 1 / SHRINKS(m);
                q[m] = q[m] * grown * grown;
            }
%   endif
        }
% endfor
        const uint k = 8 * n + 2 * t;
        #pragma unroll
        for (uint m = 0; m < TILES; m++) q[m] = constants.s0101 - 0x1p-17f * fmin(q[m], (float4)(0x1p16f * MAX_DISTANCE));
% for m in range(0, n_tiles, 2):
%   for e in range(2):
        if (k + ${e} < n_scores) scores[(scores_start(row / SEGMENT, k + ${e}, n_scores) + row % SEGMENT) / 4 + ${4 * m}] = ${column("q", e, m)};
%   endfor
% endfor
#define FIRST(r) ((r) % 2 ? q[(r) / 2].s2 : q[(r) / 2].s0)
#define SECOND(r) ((r) % 2 ? q[(r) / 2].s3 : q[(r) / 2].s1)
        if (n_scores == 0) {  // a caller that keeps the scores needs no labels
            #pragma unroll
            for (uint r = 0; r < ROWS; r++) best[r] = fmax(FIRST(r), SECOND(r)) > row_max[r] ? k + (SECOND(r) > FIRST(r)) : best[r];
        }
        #pragma unroll
        for (uint r = 0; r < ROWS; r++) {
            const float first = FIRST(r), second = SECOND(r), greatest = fmax(row_max[r], fmax(first, second));
            sum[r] = sum[r] * QUICK(exp)(row_max[r] - greatest) + QUICK(exp)(first - greatest) + QUICK(exp)(second - greatest);
            row_max[r] = greatest;
        }
    }
${logsumexp_quad(2 * n_tiles, "range * get_global_size(0) / 4 * ROWS + row")}\
}

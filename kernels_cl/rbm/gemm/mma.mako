## The GEMM on tensor cores: see templates/mma.mako. Warps divide the tile and k, and load fragments for 16 values of k
## straight into registers. Lane 4 g + t holds those from 4 t on, for rows and columns 4 g to 4 g + 3 of every 32; or,
## in a block of 16 rows, which must be along k, for rows 2 g and 2 g + 1.
## Single precision is 3xTF32. Tensor cores round towards zero, so their sums are kept short and added up outside them.
<%page args="a_along_k, b_along_k"/>\
<%
    down, across = tiling.rows // tiling.block_rows, tiling.columns // tiling.block_columns
    slices = group_size // (32 * down * across)
    unroll = "#pragma unroll" if tensor_cores == "sm_90" else ""
    single = real == "float"
    operands = [("a", "m", a_along_k), ("b", "n", b_along_k)]
%>\
<%def name="fetch(first_k)">\
% for x, index, along_k in operands:
        ${unroll}
        for (uint i = 0; i < ${x.upper()}_HELD; i += 4) {
            const uint first = first_${index} + warp_${index} + 8 * i + ${x.upper()}_RUN * g, k = min(${first_k} + 16 * slice, last_k) + 4 * t;
%   if along_k:
            ${unroll}
            for (uint j = 0; j < ${x.upper()}_RUN; j++)
                ${x}_next[i + j] = *(global const real4 *)(${x} + (ulong)min(first + j, n_${index} - 1) * ${x}_pitch + k);
%   else:
            global const real *from = ${x} + (ulong)k * ${x}_pitch + min(first, n_${index} - 4);
            const real4 ${", ".join(f"k{j} = *(global const real4 *)(from + {j} * {x}_pitch)" for j in range(4))};
%     for j in range(4):
            ${x}_next[i + ${j}] = (real4)(k0.s${j}, k1.s${j}, k2.s${j}, k3.s${j});
%     endfor
%   endif
        }
% endfor
</%def>\
#define SLICES ${slices}
#if SLICES == 0
#error This tile needs a larger work-group than the device allows for it.
#endif
#define N_PARTIALS ${tiling.n_partials(slices, real_bytes, local_memory)}
#define A_HELD ${tiling.block_rows // 8}
#define B_HELD ${tiling.block_columns // 8}
#define A_RUN ${min(4, tiling.block_rows // 8)}
#define B_RUN 4
#define A_FRAGMENT(x, y) (k_half ? (real4)(x.s2, y.s2, x.s3, y.s3) : (real4)(x.s0, y.s0, x.s1, y.s1))
#define B_FRAGMENT(x) (k_half ? x.hi : x.lo)
    DECLARE_EXCHANGE
    local real4 sums[N_PARTIALS * TILE_M * TILE_N / 4];
    const uint t = get_local_id(0) % 4, g = get_local_id(0) / 4 % 8, warp = get_local_id(0) / 32;
    const uint warp_n = warp % ${across} * ${tiling.block_columns}, warp_m = warp / ${across} % ${down} * ${tiling.block_rows};
    const uint slice = warp / ${down * across}, last_k = max(depth, 16u) - 16;
    real4 a_next[A_HELD], b_next[B_HELD], acc[A_HELD / 2][B_HELD];
    ${unroll}
    for (uint e = 0; e < A_HELD / 2 * B_HELD; e++) acc[e / B_HELD][e % B_HELD] = 0;
${fetch("0")}\
    for (uint first_k = 0; first_k < depth; first_k += 16 * SLICES) {
        const real in_range = first_k + 16 * slice < depth;  // past the end, a slice repeats its last values
% for x in "ab":
        real4 ${x}_high[${x.upper()}_HELD]${f", {x}_low[{x.upper()}_HELD]" if single else ""};
        ${unroll}
        for (uint i = 0; i < ${x.upper()}_HELD; i++) {
%   if single:
            ${x}_high[i] = HIGH(${x}_next[i], 4);
            ${x}_low[i] = ${x}_next[i] - ${x}_high[i];
%   else:
            ${x}_high[i] = ${x}_next[i]${" * in_range" if x == "a" else ""};
%   endif
        }
% endfor
${fetch("first_k + 16 * SLICES")}\
        ${unroll}
        for (uint p = 0; p < A_HELD / 2; p++) {
% if single:
            real4 short_sum[B_HELD];
            ${unroll}
            for (uint q = 0; q < B_HELD; q++) short_sum[q] = 0;
            ${unroll}
            for (uint e = 0; e < 6 * B_HELD; e++) {  // low x high, high x low, high x high; each for two halves of k
                const uint q = e % B_HELD, k_half = e / B_HELD % 2, term = e / (2 * B_HELD);
                const real4 upper = term == 0 ? a_low[2 * p] : a_high[2 * p], right = term == 1 ? b_low[q] : b_high[q];
                const real4 lower = term == 0 ? a_low[2 * p + 1] : a_high[2 * p + 1];
                short_sum[q] = mma(A_FRAGMENT(upper, lower), B_FRAGMENT(right), short_sum[q]);
            }
            ${unroll}
            for (uint q = 0; q < B_HELD; q++) acc[p][q] += in_range * short_sum[q];
% else:
            ${unroll}
            for (uint e = 0; e < 2 * B_HELD; e++) {
                const uint q = e % B_HELD, k_half = e / B_HELD;
                acc[p][q] = mma(A_FRAGMENT(a_high[2 * p], a_high[2 * p + 1]), B_FRAGMENT(b_high[q]), acc[p][q]);
            }
% endif
        }
    }
    for (uint iter = 0; iter < SLICES / N_PARTIALS; iter++) {
        if (slice / N_PARTIALS == iter) {
            ${unroll}
            for (uint e = 0; e < A_HELD / 2 * B_HELD / 4; e++) {
                const uint p = e / (B_HELD / 4), q = e % (B_HELD / 4) * 4, m = warp_m + p / 2 * 32 + A_RUN * g + p % 2 * 2;
                local real4 *to = sums + (slice % N_PARTIALS * TILE_M + m) * (TILE_N / 4) + warp_n / 4 + 2 * q + 2 * t;
% for c in range(4):
<% at = f"to[{c // 2} * (TILE_N / 4) + {c % 2}]" %>\
                const real4 four${c} = (real4)(${", ".join(f"acc[p][q + {j}].s{c}" for j in range(4))});
                ${at} = iter ? ${at} + four${c} : four${c};
% endfor
            }
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }

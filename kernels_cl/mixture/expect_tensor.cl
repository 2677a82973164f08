<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
<%include file="/templates/exp.mako"/>
<%include file="/templates/mixture.mako"/>
<%include file="/templates/tensor.mako"/>
<%namespace file="/templates/tensor/rows.mako" import="add_blocks, load_tiles"/>
<%namespace file="/templates/softmax.mako" import="take_score"/>
<%
    n_blocks, panel, first_panel = -(-layout.n_features // 8), layout.block // 8, -(-layout.first_block // 8)
    held = n_blocks <= panel and n_blocks * n_tiles * real_bytes <= 80  # whether the rows stay in registers
    unroll = "#pragma unroll" if tensor_cores == "ptx" else "#pragma unroll 1"
%>\
#define BLOCKS ${n_blocks}
<<<<<<< HEAD
// The twin of expect.cl for full covariances in single precision, with z = U'(x - mean) on tensor cores.
// The mean is still subtracted first. A warp takes 64 rows at a time, as four tiles of 16. Work-item 4 g + t
// loads rows 8 g to 8 g + 7, two for each tile, and is left with the distances of those of tile t.
KERNEL void expect_tensor(global const float *restrict x, uint first_segment, global const float2 *restrict packs,
                          uint n_packs, uint packs_per_range, global float2 *restrict scores, uint n_scores,
                          global float2 *restrict tops, global float2 *restrict sums, global int2 *restrict bests) {
    DECLARE_EXCHANGE
    const uint segment = get_group_id(0), range = get_group_id(1), lane = get_local_id(0) % 32, t = lane % 4;
    const uint first_pack = range * packs_per_range, last_pack = min(first_pack + packs_per_range, n_packs);
    for (uint start = 0; start < SEGMENT / 2; start += GROUP) {
        const uint pair = start + get_local_id(0);
        global const float *rows = x + row_start((first_segment + segment) * SEGMENT + 2 * (pair - t), ${layout.n_features});
        float4 tiles[BLOCKS][4];
        #pragma unroll
        for (uint b = 0; b < BLOCKS; b++) {  // U is 0 for the features past the last
            const float8 near = *(global const float8 *)(rows + min(8 * b + t, ${layout.n_features - 1}u) * TILE);
            const float8 far = *(global const float8 *)(rows + min(8 * b + t + 4, ${layout.n_features - 1}u) * TILE);
% for m in range(4):
            tiles[b][${m}] = (float4)(near.s${2 * m}, near.s${2 * m + 1}, far.s${2 * m}, far.s${2 * m + 1});
% endfor
        }
        float2 top = -REAL_MAX, sum = 0;
        int2 best = 0;
        for (uint k = first_pack; k < last_pack; k++) {
            global const float2 *pack = packs + (ulong)k * ${layout.size // 2};
            global const float2 *means = pack + 2 + t, *biases = means + 4 * BLOCKS, *factor = pack + 2 + 8 * BLOCKS + lane;
            float4 z[BLOCKS][4];
            float2 q[4] = {0, 0, 0, 0};
% for b in range(n_blocks):
            z[${b}][0] = z[${b}][1] = z[${b}][2] = z[${b}][3] = biases[${4 * b}].s0101;
% endfor
% for b in range(n_blocks):
<% first = sum(n_blocks - earlier for earlier in range(b)) %>\
            ${"#pragma unroll" if tensor_cores == "ptx" else ""}
            for (uint m = 0; m < 4; m++) {
                const float4 d = tiles[${b}][m] - means[${4 * b}].s0011, d_high = HIGH(d, 4), d_low = d - d_high;
                ${"#pragma unroll" if tensor_cores == "ptx" else ""}
                for (uint out = ${b}; out < BLOCKS; out++) {
                    const float2 u = factor[32 * (${first - b} + out)], u_high = HIGH(u, 2);
                    z[out][m] = multiply_add(d_low, u_high, z[out][m]);
                    z[out][m] = multiply_add(d_high, u - u_high, z[out][m]);
                    z[out][m] = multiply_add(d_high, u_high, z[out][m]);
                }
                q[m] += z[${b}][m].even * z[${b}][m].even;
                q[m] += z[${b}][m].odd * z[${b}][m].odd;
=======
#define PANEL ${panel}
#define TILES ${n_tiles}
#define OWN (TILES / 2)
// The twin of expect.cl for full covariances, with z = U'(x - mean) on tensor cores. The mean is still subtracted first.
// Features come in blocks of 8, and z in panels of PANEL blocks. A warp takes TILES tiles of 16 rows. Four work-items
// load the same two rows of each tile, and each is left with the distances of OWN rows.
#define NEAR min(8 * b + t, ${layout.n_features - 1}u)  // U is 0 for the features past the last
#define FAR min(8 * b + t + 4, ${layout.n_features - 1}u)
<%def name="load(to, b)">\
            {
                const uint b = ${b};
${load_tiles(to, "NEAR", "FAR")}\
>>>>>>> main
            }
</%def>\
## Adds block b of the features, from `tiles`, to the panel's blocks from `first` to `last`.
<%def name="add_block(tiles, b, first, last)">\
            {
                const real2 mean = means[4 * (${b})];
                ${unroll}
                for (uint m = 0; m < TILES; m++) {
                    const real4 d = ${tiles}[m] - mean.s0011;
                    ${unroll}
                    for (uint out = ${first}; out < ${last}; out++)
                        z[out][m] = multiply_add_whole(d, terms[32 * (out - ${first})], z[out][m]);
                }
                terms += ${32 * (last - first)};
            }
</%def>\
<%def name="add_panel(first, size)">\
            real4 z[${size}][TILES]${"" if held else ", tiles[TILES]"};
            #pragma unroll
            for (uint i = 0; i < ${size} * TILES; i++) z[i / TILES][i % TILES] = biases[4 * (${first} + i / TILES)].s0101;
% if first != "0":
${add_blocks(first, size, "NEAR", "FAR", "means[4 * b]")}\
% endif
% for j in range(size):
% if not held:
${load("tiles", f"{first} + {j}")}\
% endif
${add_block(f"tiles[{j}]" if held else "tiles", f"{first} + {j}", j, size)}\
% for m in range(n_tiles):
            q[${2 * m}] += z[${j}][${m}].s0 * z[${j}][${m}].s0;
            q[${2 * m}] += z[${j}][${m}].s1 * z[${j}][${m}].s1;
            q[${2 * m + 1}] += z[${j}][${m}].s2 * z[${j}][${m}].s2;
            q[${2 * m + 1}] += z[${j}][${m}].s3 * z[${j}][${m}].s3;
% endfor
<<<<<<< HEAD
            // Four work-items hold parts of each distance. Each keeps half of the tiles and hands on the rest, twice.
            const float4 lower = (float4)(q[0].s0, q[0].s1, q[1].s0, q[1].s1);
            const float4 upper = (float4)(q[2].s0, q[2].s1, q[3].s0, q[3].s1), given = t & 2 ? lower : upper;
            const float4 two = (t & 2 ? upper : lower) + (float4)(swap(given.s0, 2), swap(given.s1, 2), swap(given.s2, 2), swap(given.s3, 2));
            const float2 rest = t & 1 ? two.lo : two.hi;
            const float2 one = (t & 1 ? two.hi : two.lo) + (float2)(swap(rest.s0, 1), swap(rest.s1, 1));

            const float2 score = pack[0].s0 - 0.5f * fmin(one, FARTHEST), gap = -fabs(score - top);
            if (n_scores) scores[scores_start(segment, k, n_scores) / 2 + pair] = score;
            const int2 higher = score > top;
            const float2 ratio = (float2)(exp_negative(gap.s0), exp_negative(gap.s1));
            sum = higher ? sum * ratio + 1 : sum + ratio;
            best = higher ? (int2)k : best;
            top = fmax(score, top);
=======
% endfor
</%def>\
KERNEL void expect_tensor(global const real *restrict x, uint first_segment, global const real2 *restrict packs,
                          uint n_packs, uint packs_per_range, global real *restrict scores, uint n_scores,
                          global real *restrict tops, global real *restrict sums, global whole *restrict bests) {
    DECLARE_EXCHANGE
    const uint row = get_global_id(0) * OWN, range = get_group_id(1), lane = get_local_id(0) % 32, t = lane % 4;
    const uint first_pack = range * packs_per_range, last_pack = min(first_pack + packs_per_range, n_packs);
    global const real *rows = x + row_start(first_segment * SEGMENT + row - t * OWN, ${layout.n_features});
% if held:
    real4 tiles[BLOCKS][TILES];
% for b in range(n_blocks):
${load(f"tiles[{b}]", b)}\
% endfor
% endif
    real top[OWN], sum[OWN];
    int best[OWN];
    for (uint i = 0; i < OWN; i++) top[i] = -REAL_MAX, sum[i] = 0, best[i] = 0;
    for (uint k = first_pack; k < last_pack; k++) {
        global const real2 *pack = packs + (ulong)k * ${layout.size // 2};
        global const real2 *means = pack + 2 + t, *biases = means + 4 * BLOCKS, *terms = pack + 2 + 8 * BLOCKS + lane;
        real q[2 * TILES] = {0};
        {
${add_panel("0", first_panel)}\
>>>>>>> main
        }
% if first_panel < n_blocks:
        for (uint first = ${first_panel}; first < BLOCKS; first += PANEL) {
${add_panel("first", panel)}\
        }
% endif
        // Four work-items hold parts of each distance. Each keeps half of the rows and hands on the rest, twice.
% for bit, kept in ((2, n_tiles), (1, n_tiles // 2)):
        ${unroll}
        for (uint i = 0; i < ${kept}; i++) {
            const real lower = q[i], upper = q[${kept} + i];
            q[i] = (t & ${bit} ? upper : lower) + swap(t & ${bit} ? lower : upper, ${bit});
        }
% endfor
        #pragma unroll
        for (uint i = 0; i < OWN; i++) {
            const real score = pack[0].s0 - 0.5f * fmin(q[i], FARTHEST);
            if (n_scores) scores[scores_start(row / SEGMENT, k, n_scores) + row % SEGMENT + i] = score;
${take_score("score", "k", "top[i]", "sum[i]", "best[i]", vector=False)}\
        }
    }
    for (uint i = 0; i < OWN; i++) {
        const ulong out = range * get_global_size(0) * OWN + row + i;
        tops[out] = top[i];
        sums[out] = sum[i];
        bests[out] = best[i];
    }
}

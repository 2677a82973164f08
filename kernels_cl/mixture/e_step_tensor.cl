<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
<%include file="/templates/exp.mako"/>
<%include file="/kernels_cl/mixture/responsibilities.mako"/>
<%include file="/templates/mma.mako"/>
<%namespace file="/templates/mma/rows.mako" import="add_blocks, load_tiles, multiply"/>
<%namespace file="/kernels_cl/mixture/logsumexp.mako" import="logsumexp_add"/>
<%
    n_blocks, panel, first_panel = -(-layout.n_features // 8), layout.block // 8, -(-layout.first_block // 8)
    in_registers = n_blocks <= panel and n_blocks * n_tiles * real_bytes <= 80  # the rows
    unroll = "#pragma unroll" if tensor_cores == "sm_90" else "#pragma unroll 1"
%>\
#define BLOCKS ${n_blocks}
#define PANEL ${panel}
#define TILES ${n_tiles}
#define OWN (TILES / 2)
// e_step.cl for full covariances, with z = U'(x - mean) on tensor cores, in 3xTF32 or fp64, after subtracting the mean.
// Features come in blocks of 8, and z in panels of PANEL blocks. A warp takes TILES tiles of 16 rows. The four lanes of
// a quad load the same two rows of each tile, and each is left with the distances of OWN rows.
#define LOWER min(8 * b + t, ${layout.n_features - 1}u)  // U is 0 for the features past the last
#define UPPER min(8 * b + t + 4, ${layout.n_features - 1}u)
<%def name="load(to, b)">\
            {
                const uint b = ${b};
${load_tiles(to, "LOWER", "UPPER")}\
            }
</%def>\
## Adds block b of the features, from `tiles`, to the panel's blocks from `first` to `last`.
<%def name="add_block(tiles, b, first, last)">\
            {
                const real2 mean = means[4 * (${b})];
${multiply(tiles, "mean", "terms[32 * {}]", first, last)}\
                terms += ${32 * (last - first)};
            }
</%def>\
<%def name="add_panel(first, size)">\
            real4 z[${size}][TILES]${"" if in_registers else ", tiles[TILES]"};
            #pragma unroll
            for (uint i = 0; i < ${size} * TILES; i++) z[i / TILES][i % TILES] = biases[4 * (${first} + i / TILES)].s0101;
% if first != "0":
${add_blocks(first, size, "LOWER", "UPPER", "means[4 * b]")}\
% endif
% for j in range(size):
% if not in_registers:
${load("tiles", f"{first} + {j}")}\
% endif
${add_block(f"tiles[{j}]" if in_registers else "tiles", f"{first} + {j}", j, size)}\
% for m in range(n_tiles):
            q[${2 * m}] += z[${j}][${m}].s0 * z[${j}][${m}].s0;
            q[${2 * m}] += z[${j}][${m}].s1 * z[${j}][${m}].s1;
            q[${2 * m + 1}] += z[${j}][${m}].s2 * z[${j}][${m}].s2;
            q[${2 * m + 1}] += z[${j}][${m}].s3 * z[${j}][${m}].s3;
% endfor
% endfor
</%def>\
KERNEL void e_step_tensor(global const real *restrict x, uint first_segment, global const real2 *restrict packs,
                          uint n_packs, uint packs_per_range, global real *restrict scores, uint n_scores,
                          global real *restrict maxima, global real *restrict sums, global ireal *restrict bests) {
    DECLARE_EXCHANGE
    const uint row = get_global_id(0) * OWN, range = get_group_id(1), lane = get_local_id(0) % 32, t = lane % 4;
    const uint first_pack = range * packs_per_range, last_pack = min(first_pack + packs_per_range, n_packs);
    global const real *rows = x + row_start(first_segment * SEGMENT + row - t * OWN, ${layout.n_features});
% if in_registers:
    real4 tiles[BLOCKS][TILES];
% for b in range(n_blocks):
${load(f"tiles[{b}]", b)}\
% endfor
% endif
    real row_max[OWN], sum[OWN];
    int best[OWN];
    for (uint i = 0; i < OWN; i++) row_max[i] = -REAL_MAX, sum[i] = 0, best[i] = 0;
    for (uint k = first_pack; k < last_pack; k++) {
        global const real2 *pack = packs + (ulong)k * ${layout.size // 2};
        global const real2 *means = pack + 2 + t, *biases = means + 4 * BLOCKS, *terms = pack + 2 + 8 * BLOCKS + lane;
        real q[2 * TILES] = {0};
        {
${add_panel("0", first_panel)}\
        }
% if first_panel < n_blocks:
        for (uint first = ${first_panel}; first < BLOCKS; first += PANEL) {
${add_panel("first", panel)}\
        }
% endif
        // Four lanes hold partial sums of each distance. Each keeps half of the rows and hands on the rest, twice.
% for bit, kept in ((2, n_tiles), (1, n_tiles // 2)):
        ${unroll}
        for (uint i = 0; i < ${kept}; i++) {
            const real lower = q[i], upper = q[${kept} + i];
            q[i] = (t & ${bit} ? upper : lower) + shuffle_xor(t & ${bit} ? lower : upper, ${bit});
        }
% endfor
        #pragma unroll
        for (uint i = 0; i < OWN; i++) {
            const real score = pack[0].s0 - 0.5f * fmin(q[i], MAX_DISTANCE);
            if (n_scores) scores[scores_start(row / SEGMENT, k, n_scores) + row % SEGMENT + i] = score;
${logsumexp_add("score", "k", "row_max[i]", "sum[i]", "best[i]", vector=False)}\
        }
    }
    for (uint i = 0; i < OWN; i++) {
        const ulong out = range * get_global_size(0) * OWN + row + i;
        maxima[out] = row_max[i];
        sums[out] = sum[i];
        bests[out] = best[i];
    }
}

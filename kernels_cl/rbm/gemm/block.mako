## What gpu.mako and mma.mako share. The work-group is split into slices that divide k (sliced-K). Within a slice, each
## subgroup accumulates a block of the tile with the tile product of templates/tile/layout.mako. There, the values of b
## are the `rows`, so that sums are vecs of n, and those of a are the `terms`. Without matrix units, a subgroup is one
## work-item.
##
## A lane holds A_HELD of the tile's m, in runs of A_RUN neighbours, and A_LANES lanes take turns at the runs:
##
##     m:   | lane 0 | lane 1 | ... | lane A_LANES - 1 | lane 0 | lane 1 | ...
##
## Its n are dealt out likewise. It multiplies four values of k at a time.

<%def name="declare()">\
<%
    from math import gcd
    down, across = tiling.blocks(group_size)
    slices, lane_terms = group_size // (unit.n_lanes * down * across), unit.terms.size // unit.own_depth
    term_lanes = unit.columns // lane_terms
    a_held = tiling.rows // (down * term_lanes)
%>\
#define DOWN ${down}
#define ACROSS ${across}
#define SLICES ${slices}
#if SLICES == 0
#error This tile needs a larger work-group than the device allows for it.
#endif
#define N_PARTIALS ${tiling.n_partials(slices, real_bytes, local_memory)}
#define LANE_TERMS ${lane_terms}  // the columns of one Terms
#define A_LANES ${down * term_lanes}
#define A_HELD ${a_held}
#define A_RUN ${gcd(a_held, width)}
#define B_LANES (ACROSS * ROW_LANES)
#define B_HELD (TILE_N / B_LANES)
#define B_RUN WIDTH
#define TILES (A_HELD / LANE_TERMS)
#define STRIPS (B_HELD / WIDTH)
#define PAIRED (SUBGROUP == 1 && DOWN % 2 == 0 ? 2 : 1)  // neighbours that have the same n read local memory faster
    DECLARE_EXCHANGE
    const uint id = get_local_id(0) % GROUP, block = id / SUBGROUP % (DOWN * ACROSS), slice = id / SUBGROUP / (DOWN * ACROSS);
    const uint first_a_lane = (block / PAIRED / ACROSS * PAIRED + block % PAIRED) * (A_LANES / DOWN);
    const uint a_lane = first_a_lane + term_column(LANE, 0) / LANE_TERMS, b_lane = block / PAIRED % ACROSS * ROW_LANES + ROW_LANE;
    vec acc[TILES][STRIPS][OWN_COLUMNS] = {{{0}}};
</%def>

## Fills to[4][HELD] with the lane's values of the operand x, which is "a" or "b", for four values of k. In the
## expression `address`, they are at place j of the tile's run number `run`, and k is from 0 to 3.
<%def name="read(to, x, along_k, space, address)">\
<% X = x.upper() %>\
            #pragma unroll
% if along_k:
            for (uint i = 0; i < ${X}_HELD; i++) {
                const uint run = i / ${X}_RUN * ${X}_LANES + ${x}_lane, j = i % ${X}_RUN, k = 0;
                ${space} const vec *vecs = (${space} const vec *)(${address});
                const real4 four = ${"vecs[0]" if width == 4 else "(real4)(vecs[0].s0, vecs[0].s1, vecs[1].s0, vecs[1].s1)"};
                ${to}[0][i] = four.s0, ${to}[1][i] = four.s1, ${to}[2][i] = four.s2, ${to}[3][i] = four.s3;
            }
% else:
            for (uint e = 0; e < 4 * ${X}_HELD; e += ${X}_RUN) {
                const uint k = e / ${X}_HELD, i = e % ${X}_HELD, run = i / ${X}_RUN * ${X}_LANES + ${x}_lane, j = 0;
#if ${X}_RUN == 4
                const real4 four = *(${space} const real4 *)(${address});
                ${to}[k][i] = four.s0, ${to}[k][i + 1] = four.s1, ${to}[k][i + 2] = four.s2, ${to}[k][i + 3] = four.s3;
#else
                const real2 two = *(${space} const real2 *)(${address});
                ${to}[k][i] = two.s0, ${to}[k][i + 1] = two.s1;
#endif
            }
% endif
</%def>

## Declares the fragments of a[4][A_HELD] and b[4][B_HELD], for each instruction's step along k.
<%def name="fragments(a, b)">\
            Rows rows[4 / OWN_DEPTH][STRIPS];
            Terms terms[4 / OWN_DEPTH][TILES];
            #pragma unroll
            for (uint k_step = 0; k_step < 4 / OWN_DEPTH; k_step++) {
                #pragma unroll
                for (uint strip = 0; strip < STRIPS; strip++) {
                    const vec values[] = {${", ".join("(vec)(%s)" % ", ".join(f"{b}[k_step * OWN_DEPTH + {k}][strip * WIDTH + {j}]" for j in range(width)) for k in range(unit.own_depth))}};
                    rows[k_step][strip] = to_rows(values);
                }
                #pragma unroll
                for (uint tile = 0; tile < TILES; tile++) {
                    real values[OWN_TERMS];
                    #pragma unroll
                    for (uint e = 0; e < OWN_TERMS; e++)
                        values[e] = ${a}[k_step * OWN_DEPTH + term_depth(0, e)][tile * LANE_TERMS + term_column(0, e)];
                    terms[k_step][tile] = to_terms(values);
                }
            }
</%def>

## to[n_tiles][STRIPS][OWN_COLUMNS] += the product of those fragments, from tile `first` on. Consecutive products are
## independent.
<%def name="multiply(to, first, n_tiles)">\
<% split = "rounded_" if unit.element == "tf32" else "" %>\
            UNROLL_PRODUCTS
            for (uint i = 0; i < PRODUCTS * 4 / OWN_DEPTH * ${n_tiles} * STRIPS; i++) {
                const uint strip = i % STRIPS, tile = i / STRIPS % ${n_tiles}, turn = i / STRIPS / ${n_tiles};
                const uint k_step = turn % (4 / OWN_DEPTH), product = turn / (4 / OWN_DEPTH);
                multiply_add(${to}[tile][strip], ${split}rows_for(product, rows[k_step][strip]), ${split}terms_for(product, terms[k_step][${first} + tile]));
            }
</%def>

## Adds the slices' sums into the N_PARTIALS tiles of `sums`, in a fixed order.
<%def name="store_sums()">\
    for (uint round = 0; round * N_PARTIALS < SLICES; round++) {
        if (slice / N_PARTIALS == round && slice < SLICES) {
            #pragma unroll
            for (uint e = 0; e < TILES * STRIPS * OWN_COLUMNS; e++) {
                const uint j = e % OWN_COLUMNS, strip = e / OWN_COLUMNS % STRIPS, tile = e / OWN_COLUMNS / STRIPS;
                const uint i = tile * LANE_TERMS + j % LANE_TERMS, lane = first_a_lane + (FIRST_COLUMN + j) / LANE_TERMS;
                const uint m = (i / A_RUN * A_LANES + lane) * A_RUN + i % A_RUN;
                local vec *to = &SUM_AT(slice % N_PARTIALS, m, strip * B_LANES + b_lane);
                *to = round ? *to + acc[tile][strip][j] : acc[tile][strip][j];
            }
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
</%def>

## The product of many features and many columns: rows and terms both pass through local memory, a slab of STEPS x DEPTH
## features at a time, while the next slab is fetched into registers. `tiling` is a StagedTiling (runtime/tiling.py).
##
##                    ACROSS subgroups, COLUMN_TILES tiles each: a panel
##                  +-----------+-----------+
##     DOWN         | STRIPS    |           |     A lane ends with sums[STRIPS][COLUMN_TILES][OWN_COLUMNS]. Strip s is
##     subgroups    +-----------+-----------+     the group's vec STRIP_VECTOR(s), and the columns are LANE_COLUMNS
##                  |           |           |     consecutive ones from FIRST_LANE_COLUMN on.
##                  +-----------+-----------+
##
## A panel's terms are Terms[step][ACROSS * COLUMN_TILES][SUBGROUP], padded with zeros to whole slabs.

## Goes before the kernel, after layout.mako.
<%def name="define_tiling()">\
<% across = tiling.across(unit, group_size) %>\
#define STRIPS ${tiling.strips}
#define ACROSS ${across}
#define DOWN (GROUP / SUBGROUP / ACROSS)
#define LANE_COLUMNS ${tiling.lane_columns}
#define COLUMN_TILES (LANE_COLUMNS / OWN_COLUMNS)
#define PANEL (ACROSS * COLUMN_TILES * COLUMNS)
#define STEPS ${tiling.slab // unit.depth}
#define SLAB (STEPS * DEPTH)
#define GROUP_VECTORS (DOWN * STRIPS * ROW_LANES)
#define BLOCK_DOWN ((uint)get_local_id(0) / SUBGROUP % DOWN)
#define BLOCK_ACROSS ((uint)get_local_id(0) / SUBGROUP / DOWN)
#define STRIP_VECTOR(s) (((s) * DOWN + BLOCK_DOWN) * ROW_LANES + ROW_LANE)
#define FIRST_LANE_COLUMN ((BLOCK_ACROSS * PARTNERS + PARTNER) * LANE_COLUMNS)
// Each work-item stages the group's vec STAGED_VECTOR, and takes turns at the steps with STAGERS - 1 others.
#define ROW_SLOTS (DOWN * STRIPS * SUBGROUP)
#define STAGERS (GROUP / ROW_SLOTS)
#define STAGED_VECTOR ((uint)get_local_id(0) % ROW_SLOTS / SUBGROUP * ROW_LANES + ROW_LANE)
#define STAGED_STEPS ((STEPS + STAGERS - 1) / STAGERS)
#define TERM_PIECES (STEPS * ACROSS * COLUMN_TILES * SUBGROUP * (uint)sizeof(Terms) / 16)
#define STAGED_PIECES ((TERM_PIECES + GROUP - 1) / GROUP)

typedef struct {
    RowFragment rows[STEPS][ROW_FRAGMENTS][ROW_SLOTS];
    union {
        Terms tiles[STEPS][ACROSS * COLUMN_TILES][SUBGROUP];
        uint4 pieces[TERM_PIECES];
    } terms;
} Slab;
</%def>

## For each panel p from `first_panel` up to `end_panel`, multiplies the rows by the terms that start at the expression
## `terms`. The kernel declares `local Slab slab`, and `rows`, which points at feature 0 of STAGED_VECTOR.
## The call defines:
##     begin()     sets `sums` for panel p
##     finish()    the epilogue of panel p
<%def name="staged_product(n_features, terms, first_panel, end_panel)">\
<%def name="fetch(panel, first_feature)">\
            {
                const uint p = ${panel}, first = ${first_feature};
                #pragma unroll
                for (uint i = 0; i < STAGED_STEPS * OWN_DEPTH; i++) {
                    const uint step = stager + i / OWN_DEPTH * STAGERS, f = first + step * DEPTH + FIRST_K + i % OWN_DEPTH;
                    next_values[i] = (STEPS % STAGERS == 0 || step < STEPS) && f < ${n_features} ? rows[f * TILE_VECTORS] : (vec)0;
                }
                global const uint4 *pieces = (global const uint4 *)(${terms}) + first / SLAB * TERM_PIECES;
                #pragma unroll
                for (uint i = 0; i < STAGED_PIECES; i++)
                    next_pieces[i] = pieces[((uint)get_local_id(0) + i * GROUP) % (TERM_PIECES % GROUP ? TERM_PIECES : UINT_MAX)];
            }
</%def>\
    const uint stager = get_local_id(0) / ROW_SLOTS;
    vec next_values[STAGED_STEPS * OWN_DEPTH];
    uint4 next_pieces[STAGED_PIECES];
${fetch(first_panel, "0")}\
    for (uint p = ${first_panel}; p < ${end_panel}; p++) {
        vec sums[STRIPS][COLUMN_TILES][OWN_COLUMNS];
${caller.begin()}\
        for (uint first_feature = 0; first_feature < ${n_features}; first_feature += SLAB) {
            barrier(CLK_LOCAL_MEM_FENCE);
            #pragma unroll
            for (uint i = 0; i < STAGED_STEPS; i++) {
                const uint step = stager + i * STAGERS;
                if (STEPS % STAGERS && step >= STEPS) continue;
                const Rows staged = to_rows(next_values + i * OWN_DEPTH);
                #pragma unroll
                for (uint j = 0; j < ROW_FRAGMENTS; j++) slab.rows[step][j][get_local_id(0) % ROW_SLOTS] = staged.fragments[j];
            }
            #pragma unroll
            for (uint i = 0; i < STAGED_PIECES; i++)
                if (TERM_PIECES % GROUP == 0 || get_local_id(0) + i * GROUP < TERM_PIECES)
                    slab.terms.pieces[get_local_id(0) + i * GROUP] = next_pieces[i];
            barrier(CLK_LOCAL_MEM_FENCE);

            const bool last = first_feature + SLAB >= ${n_features};
            const uint next_panel = min(p + last, (uint)(${end_panel}) - 1);
${fetch("next_panel", "last ? 0 : first_feature + SLAB")}\
            UNROLL_PRODUCTS
            for (uint step = 0; step < STEPS; step++) {
                Rows own_rows[STRIPS];
                #pragma unroll
                for (uint i = 0; i < STRIPS * ROW_FRAGMENTS; i++) {
                    const uint strip = i / ROW_FRAGMENTS, j = i % ROW_FRAGMENTS;
                    own_rows[strip].fragments[j] = slab.rows[step][j][(strip * DOWN + BLOCK_DOWN) * SUBGROUP + LANE];
                }
                UNROLL_PRODUCTS
                for (uint i = 0; i < COLUMN_TILES * STRIPS; i++) {
                    const uint tile = i / STRIPS, strip = i % STRIPS;
                    multiply_add(sums[strip][tile], own_rows[strip], slab.terms.tiles[step][BLOCK_ACROSS * COLUMN_TILES + tile][LANE]);
                }
            }
        }
${caller.finish()}\
    }
</%def>

## One fp16 product of rows and terms that were both packed beforehand, so that a lane loads its fragments as they lie.
## It suits a filter. A subgroup multiplies a block of 64 rows by a block of TILES tiles of columns. They are stored as
##     RowFragment[block][step][STRIPS x ROW_FRAGMENTS][SUBGROUP]     TermRun[block][step][TILES / RUN][SUBGROUP]
## A lane has the block's vec STRIP_VECTOR(s) in strip s, and the LANE_COLUMNS columns from PARTNER * LANE_COLUMNS on.

## Goes before the kernel, after layout.mako.
<%def name="define_blocks(columns)">\
#define BLOCK_VECTORS 16
#define STRIPS (BLOCK_VECTORS / ROW_LANES)
#define STRIP_VECTOR(s) ((s) * ROW_LANES + ROW_LANE)
#define BLOCK_COLUMNS ${columns}
#define TILES (BLOCK_COLUMNS / COLUMNS)
#define LANE_COLUMNS (BLOCK_COLUMNS / PARTNERS)
<% size = 2 * unit.terms.size; run = max(1, min(16 // size, columns // unit.columns)) %>\
#define RUN ${run}  // the tiles that a lane loads at once
#define STEP_FRAGMENTS (STRIPS * ROW_FRAGMENTS)
#define STEP_RUNS (TILES / RUN)
typedef struct __attribute__((aligned(${run * size}))) { Terms tiles[RUN]; } TermRun;
</%def>

## A subgroup packs a block of rows. The body sets `vec value` to feature f of the block's vec STRIP_VECTOR(strip).
<%def name="pack_rows(to, block, n_steps)">\
    for (uint step = 0; step < ${n_steps}; step++) {
        #pragma unroll
        for (uint strip = 0; strip < STRIPS; strip++) {
            vec values[OWN_DEPTH];
            #pragma unroll
            for (uint j = 0; j < OWN_DEPTH; j++) {
                const uint f = step * DEPTH + FIRST_K + j;
                vec value;
${caller.body()}\
                values[j] = value;
            }
            const Rows packed = to_rows(values);
            #pragma unroll
            for (uint j = 0; j < ROW_FRAGMENTS; j++)
                ${to}[(((ulong)(${block}) * ${n_steps} + step) * STEP_FRAGMENTS + strip * ROW_FRAGMENTS + j) * SUBGROUP + LANE] = packed.fragments[j];
        }
    }
</%def>

## A subgroup packs one step of a block of terms. The body sets `float value` to feature f of the block's `column`.
<%def name="pack_terms(to, block, n_steps, step)">\
    for (uint tile = 0; tile < TILES; tile++) {
        float values[OWN_TERMS];
        #pragma unroll
        for (uint e = 0; e < OWN_TERMS; e++) {
            const uint column = column_in_block(tile, term_column(LANE, e), TILES), f = (${step}) * DEPTH + term_depth(LANE, e);
            float value;
${caller.body()}\
            values[e] = value;
        }
        ${to}[(((ulong)(${block}) * ${n_steps} + ${step}) * STEP_RUNS + tile / RUN) * SUBGROUP + LANE].tiles[tile % RUN] = to_terms(values);
    }
</%def>

## sums[STRIPS][TILES][OWN_COLUMNS] += a block of rows x a block of terms. Each step is fetched `ahead` steps before it
## is multiplied, and `n_steps` is a multiple of ahead + 1.
<%def name="multiply_blocks(sums, rows, row_block, terms, term_block, n_steps, ahead=0)">\
<%def name="fetch(slot, step)">\
                for (uint i = 0; i < STEP_FRAGMENTS; i++)
                    own_rows[${slot}][i / ROW_FRAGMENTS].fragments[i % ROW_FRAGMENTS] = block_rows[((${step}) * STEP_FRAGMENTS + i) * SUBGROUP];
                for (uint i = 0; i < STEP_RUNS; i++) own_terms[${slot}][i] = block_terms[((${step}) * STEP_RUNS + i) * SUBGROUP];
</%def>\
#define AHEAD ${ahead}
        global const RowFragment *block_rows = ${rows} + (ulong)(${row_block}) * ${n_steps} * STEP_FRAGMENTS * SUBGROUP + LANE;
        global const TermRun *block_terms = ${terms} + (ulong)(${term_block}) * ${n_steps} * STEP_RUNS * SUBGROUP + LANE;
        Rows own_rows[AHEAD + 1][STRIPS];
        TermRun own_terms[AHEAD + 1][STEP_RUNS];
        #pragma unroll
        for (int slot = 0; slot < AHEAD; slot++) {
${fetch("slot", "slot")}\
        }
        #pragma unroll ${1 if ahead else 2 if not unit.simulated else 1}
        for (uint first_step = 0; first_step < ${n_steps}; first_step += AHEAD + 1) {
            UNROLL_PRODUCTS
            for (uint slot = 0; slot <= AHEAD; slot++) {
                const uint next = AHEAD ? min(first_step + slot + AHEAD, ${n_steps} - 1) : first_step;
${fetch("(slot + AHEAD) % (AHEAD + 1)", "next")}\
                UNROLL_PRODUCTS
                for (uint i = 0; i < TILES * STRIPS; i++) {
                    const uint tile = i / STRIPS, strip = i % STRIPS;
                    multiply_add(${sums}[strip][tile], own_rows[slot][strip], own_terms[slot][tile / RUN].tiles[tile % RUN]);
                }
            }
        }
</%def>

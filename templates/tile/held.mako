## The product of rows that stay in registers, as split fp16, with terms that come from global memory. It suits few
## features, and many columns. The kernel includes layout.mako, and defines STEPS: the features, in steps of DEPTH.

## Declares `held`, and `square`, the squared lengths of its rows. The body sets `vec value` to the rows' feature f,
## centred and scaled to suit fp16, and to 0 past the last feature.
<%def name="hold_rows(held='held', square='square')">\
    SplitRows ${held}[STEPS];
    vec ${square} = 0;
    #pragma unroll
    for (uint step = 0; step < STEPS; step++) {
        vec values[OWN_DEPTH];
        #pragma unroll
        for (uint j = 0; j < OWN_DEPTH; j++) {
            const uint f = step * DEPTH + FIRST_K + j;
            vec value;
${caller.body()}\
            values[j] = value;
            ${square} += value * value;
        }
        ${held}[step] = split_rows(values);
    }
    FOR_PARTNERS(bit, DEPTH_LANES) ${square} += from_partner(${square}, bit);
</%def>

## sums[n_tiles][OWN_COLUMNS] += held x terms, where `terms` points at SplitTerms[n_tiles][STEPS][SUBGROUP].
## Consecutive products are independent, so that none waits for the one before.
<%def name="multiply_held(sums, terms, n_tiles, held='held')">\
            {
                SplitTerms own_terms[${n_tiles}][STEPS];
                #pragma unroll
                for (uint i = 0; i < ${n_tiles} * STEPS; i++) own_terms[i / STEPS][i % STEPS] = (${terms})[i * SUBGROUP + LANE];
                UNROLL_PRODUCTS
                for (uint i = 0; i < PRODUCTS * STEPS * ${n_tiles}; i++) {
                    const uint tile = i % ${n_tiles}, step = i / ${n_tiles} % STEPS, product = i / ${n_tiles} / STEPS;
                    multiply_add(${sums}[tile], rows_for(product, ${held}[step]), terms_for(product, own_terms[tile][step]));
                }
            }
</%def>

## The same for STRIPS vecs of rows and their first `n_steps` steps: sums[n_tiles][STRIPS][OWN_COLUMNS] += held[STRIPS] x
## terms, which points at this lane's place in SplitTerms[n_tiles][n_steps][SUBGROUP]. The last step may be a
## `half_step` (split.mako), whose rows are in half_steps[STRIPS][STEPS].
<%def name="multiply_strips(sums, terms, n_tiles, n_steps, half_step)">\
                SplitTerms own_terms[${n_tiles}][${n_steps}];
                #pragma unroll
                for (uint i = 0; i < ${n_tiles * n_steps}; i++) own_terms[i / ${n_steps}][i % ${n_steps}] = ${terms}[i * SUBGROUP];
                UNROLL_PRODUCTS
                for (uint i = 0; i < (PRODUCTS * ${n_steps} - ${int(half_step)}) * ${n_tiles} * STRIPS; i++) {
                    const uint strip = i % STRIPS, tile = i / STRIPS % ${n_tiles}, turn = i / STRIPS / ${n_tiles};
                    const uint step = turn / PRODUCTS, product = turn % PRODUCTS;
                    Rows own_rows = rows_for(product, held[strip][step]);
% if half_step:
                    if (step == ${n_steps - 1}) own_rows = half_steps[strip][step];
% endif
                    multiply_add(${sums}[tile][strip], own_rows, terms_for(product, own_terms[tile][step]));
                }
</%def>

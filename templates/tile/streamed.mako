## The product of rows and terms that both stream from global memory through registers, at the full precision of `real`.
## It suits any number of features. The kernel includes layout.mako, and defines STRIPS: the vecs of rows of each lane.

## sums[first + tile][STRIPS][OWN_COLUMNS] += rows[STRIPS] x terms[n_tiles]. Consecutive products are independent.
## Tensor cores round sums towards zero, so in a long loop of 3xTF32, each step is summed `apart` and then added.
<%def name="multiply_step(sums, rows, terms, n_tiles, first=0, apart=False)">\
<% apart = apart and unit.element == "tf32" %>\
% for start in range(0, n_tiles, 4):
<% n = min(4, n_tiles - start) %>\
                {
% if apart:
                    vec partial[${n}][STRIPS][OWN_COLUMNS] = {{{0}}};
% endif
                    UNROLL_PRODUCTS
                    for (uint i = 0; i < PRODUCTS * ${n} * STRIPS; i++) {
                        const uint strip = i % STRIPS, tile = i / STRIPS % ${n}, product = i / STRIPS / ${n};
                        multiply_add(${"partial[tile]" if apart else f"{sums}[{first} + {start} + tile]"}[strip],
                                     rows_for(product, ${rows}[strip]), terms_for(product, ${terms}[${start} + tile]));
                    }
% if apart:
                    #pragma unroll
                    for (uint i = 0; i < ${n} * STRIPS * OWN_COLUMNS; i++) {
                        const uint j = i % OWN_COLUMNS, strip = i / OWN_COLUMNS % STRIPS, tile = i / OWN_COLUMNS / STRIPS;
                        ${sums}[${first} + ${start} + tile][strip][j] += partial[tile][strip][j];
                    }
% endif
                }
% endfor
</%def>

## Adds `n_steps` steps to sums[n_tiles][STRIPS][OWN_COLUMNS], and fetches each during the one before. It moves `terms`,
## which points at this lane's place in Terms[n_steps][n_tiles][SUBGROUP], past them.
## In expressions of `step` and j < OWN_DEPTH: `column` points at the lane's STRIPS vecs, and `origin` is subtracted
## from them. The body may then change that difference, `vec value`.
<%def name="add_steps(sums, terms, n_steps, n_tiles, column, origin)">\
<%def name="fetch()">\
            #pragma unroll
            for (uint j = 0; j < OWN_DEPTH; j++) {
                for (uint strip = 0; strip < STRIPS; strip++) next_values[strip][j] = (${column})[strip];
                next_origin[j] = ${origin};
            }
            #pragma unroll
            for (uint tile = 0; tile < ${n_tiles}; tile++) next_terms[tile] = ${terms}[(step * ${n_tiles} + tile) * SUBGROUP];
</%def>\
        {
            vec next_values[STRIPS][OWN_DEPTH];
            real next_origin[OWN_DEPTH];
            Terms next_terms[${n_tiles}];
            uint step = 0;
${fetch()}\
            #pragma unroll ${1 if real == "float" else 2 if not unit.simulated else 1}
            for (uint done = 1; done <= ${n_steps}; done++) {
                Rows own_rows[STRIPS];
                Terms own_terms[${n_tiles}];
                #pragma unroll
                for (uint strip = 0; strip < STRIPS; strip++) {
                    vec values[OWN_DEPTH];
                    #pragma unroll
                    for (uint j = 0; j < OWN_DEPTH; j++) {
                        vec value = next_values[strip][j] - next_origin[j];
${caller.body()}\
                        values[j] = value;
                    }
                    own_rows[strip] = to_rows(values);
                }
                #pragma unroll
                for (uint tile = 0; tile < ${n_tiles}; tile++) own_terms[tile] = next_terms[tile];
                step = min(done, (uint)(${n_steps}) - 1);
${fetch()}\
${multiply_step(sums, "own_rows", "own_terms", n_tiles, apart=True)}\
            }
            ${terms} += (${n_steps}) * ${n_tiles} * SUBGROUP;
        }
</%def>

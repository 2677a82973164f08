## The GEMM of data rows with `terms` that are stored as B fragments of ../mma.mako. A warp takes TILES tiles of 16 rows.
## The four lanes t of a quad have the same two rows of each tile, which lie together from `rows` on.

## Loads the A fragments `to` with the features `lower` and `upper`, for positions t and t + 4.
<%def name="load_tiles(to, lower, upper)">\
            #pragma unroll
            for (uint m = 0; m < TILES; m += 2) {
                const real4 a = ((global const real4 *)(rows + (ulong)(${lower}) * TILE))[m / 2];
                const real4 c = ((global const real4 *)(rows + (ulong)(${upper}) * TILE))[m / 2];
                ${to}[m] = (real4)(a.s0, a.s1, c.s0, c.s1);
                ${to}[m + 1] = (real4)(a.s2, a.s3, c.s2, c.s3);
            }
</%def>

## z[j][TILES] += (tiles - origin) x (block j of 8 x 8 terms), for j from `first` to `last`; in 3xTF32 for floats.
## Consecutive products are independent. Tensor cores round sums towards zero, so in a long loop each block is summed
## `apart` and then added.
<%def name="multiply(tiles, origin, terms, first, last, apart=False, squares=False)">\
<% unroll, single = "#pragma unroll" if tensor_cores == "sm_90" else "#pragma unroll 1", real == "float" %>\
                real4 d[TILES];
                #pragma unroll
                for (uint m = 0; m < TILES; m++) {
                    d[m] = ${tiles}[m] - (${origin}).s0011;
% if squares:
                    d[m] *= (real4)(1, 1, d[m].s2, d[m].s3);
% endif
                }
% for start in range(first, last, 4):
<% n = min(4, last - start) %>\
                {
                    real2 own[${n}];
                    #pragma unroll
                    for (uint j = 0; j < ${n}; j++) own[j] = ${terms.format(f"({start - first} + j)")};
%   if apart and single:
                    real4 partial[${n}][TILES];
                    #pragma unroll
                    for (uint i = 0; i < ${n} * TILES; i++) partial[i / TILES][i % TILES] = 0;
%   endif
                    ${unroll}
                    for (uint i = 0; i < ${(3 if single else 1) * n} * TILES; i++) {
                        const uint m = i % TILES, j = i / TILES % ${n};
<% sums = "partial[j][m]" if apart and single else f"z[{start} + j][m]" %>\
%   if single:
                        const uint product = i / TILES / ${n};
                        ${sums} = mma(product == 0 ? LOW(d[m], 4) : d[m], product == 1 ? LOW(own[j], 2) : own[j], ${sums});
%   else:
                        ${sums} = mma(d[m], own[j], ${sums});
%   endif
                    }
%   if apart and single:
                    #pragma unroll
                    for (uint i = 0; i < ${n} * TILES; i++) z[${start} + i / TILES][i % TILES] += partial[i / TILES][i % TILES];
%   endif
                }
% endfor
</%def>

## Adds `n_blocks` blocks of 8 features to z[`size`][TILES], prefetching the next, and moves `terms` past them. `lower`,
## `upper` and `origin`, a real2 to subtract, are expressions in the block b. With `squares`, the upper is squared.
<%def name="add_blocks(n_blocks, size, lower, upper, origin, squares=False)">\
<%def name="fetch()">\
${load_tiles("next_tiles", lower, upper)}\
            next_origin = ${origin};
            #pragma unroll
            for (uint j = 0; j < ${size}; j++) next_terms[j] = terms[32 * (b * ${size} + j)];
</%def>\
        {
            real4 next_tiles[TILES];
            real2 next_origin, next_terms[${size}];
            uint b = 0;
${fetch()}\
            #pragma unroll ${2 if tensor_cores == "sm_90" and real == "double" else 1}
            for (uint done = 1; done <= ${n_blocks}; done++) {
                real4 own_tiles[TILES];
                real2 own_origin = next_origin, own_terms[${size}];
                #pragma unroll
                for (uint m = 0; m < TILES; m++) own_tiles[m] = next_tiles[m];
                #pragma unroll
                for (uint j = 0; j < ${size}; j++) own_terms[j] = next_terms[j];
                b = min(done, (uint)(${n_blocks}) - 1);
${fetch()}\
${multiply("own_tiles", "own_origin", "own_terms[{}]", 0, size, True, squares)}\
            }
            terms += 32 * ${size} * (${n_blocks});
        }
</%def>

## The four rows of tiles m and m + 1 in column 2 t + e, from an array of tiles.
<%def name="column(tiles, e, m=0)">\
(real4)(${tiles}[${m}].s${e}, ${tiles}[${m}].s${2 + e}, ${tiles}[${m + 1}].s${e}, ${tiles}[${m + 1}].s${2 + e})\
</%def>

## shuffle_xor of a real4.
<%def name="shuffle_xor4(value, bit)">\
(real4)(${", ".join(f"shuffle_xor(({value}).s{i}, {bit})" for i in range(4))})\
</%def>

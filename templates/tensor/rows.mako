## Products of a block of rows with terms that are stored as ../tensor.mako holds a b. A warp takes TILES tiles of 16
## rows. The four work-items t of a quad have the same two rows of each tile, which lie together from `rows` on.

## Fills the tiles `to` with the features `near` and `far`, for places t and t + 4.
<%def name="load_tiles(to, near, far)">\
            #pragma unroll
            for (uint m = 0; m < TILES; m += 2) {
                const real4 a = ((global const real4 *)(rows + (ulong)(${near}) * TILE))[m / 2];
                const real4 c = ((global const real4 *)(rows + (ulong)(${far}) * TILE))[m / 2];
                ${to}[m] = (real4)(a.s0, a.s1, c.s0, c.s1);
                ${to}[m + 1] = (real4)(a.s2, a.s3, c.s2, c.s3);
            }
</%def>

## Adds `n_blocks` blocks of 8 to z[`size`][TILES], while the next block is fetched, and moves `terms` past them.
## `near`, `far` and `origin`, a real2 that is subtracted, are expressions in the block b. With `squares`, the far
## feature is squared. Sums on tensor cores round towards zero, so in single precision each block starts afresh.
<%def name="add_blocks(n_blocks, size, near, far, origin, squares=False)">\
<% unroll = "#pragma unroll" if tensor_cores == "ptx" else "#pragma unroll 1" %>\
<%def name="fetch()">\
${load_tiles("next_tiles", near, far)}\
            next_origin = ${origin};
            #pragma unroll
            for (uint j = 0; j < ${size}; j++) next_terms[j] = terms[32 * (b * ${size} + j)];
</%def>\
        {
            real4 next_tiles[TILES];
            real2 next_origin, next_terms[${size}];
            uint b = 0;
${fetch()}\
            #pragma unroll ${2 if tensor_cores == "ptx" else 1}
            for (uint done = 1; done <= ${n_blocks}; done++) {
                real4 d[TILES];
                real2 own_terms[${size}];
                #pragma unroll
                for (uint m = 0; m < TILES; m++) {
                    d[m] = next_tiles[m] - next_origin.s0011;
% if squares:
                    d[m] *= (real4)(1, 1, d[m].s2, d[m].s3);
% endif
                }
                #pragma unroll
                for (uint j = 0; j < ${size}; j++) own_terms[j] = next_terms[j];
                b = min(done, (uint)(${n_blocks}) - 1);
${fetch()}\
                ${unroll}
                for (uint i = 0; i < ${size} * TILES; i++) {
                    const uint j = i / TILES, m = i % TILES;
% if real == "float":
                    z[j][m] += multiply_add_whole(d[m], own_terms[j], (real4)0);
% else:
                    z[j][m] = multiply_add_whole(d[m], own_terms[j], z[j][m]);
% endif
                }
            }
            terms += 32 * ${size} * (${n_blocks});
        }
</%def>

## The four rows of tiles m and m + 1 in column 2 t + e, from an array of tiles.
<%def name="column(tiles, e, m=0)">\
(real4)(${tiles}[${m}].s${e}, ${tiles}[${m}].s${2 + e}, ${tiles}[${m + 1}].s${e}, ${tiles}[${m + 1}].s${2 + e})\
</%def>

## A real4 of the work-item whose number differs in this bit.
<%def name="swap_four(value, bit)">\
(real4)(${", ".join(f"swap(({value}).s{i}, {bit})" for i in range(4))})\
</%def>

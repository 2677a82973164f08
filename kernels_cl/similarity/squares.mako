## How a kernel writes a block of scores: in squares of WIDTH x WIDTH pairs. If `mirrored`, each square is also written
## transposed. On the `diagonal`, that stands in for the squares below it, which are not computed.

## The last parameters of such a kernel. `undefined` is the score of a pair that has none.
<%def name="block_parameters()">\
real undefined, uint diagonal, uint mirrored,
    global real *scores, ulong offset, ulong pitch, global real *mirror, ulong mirror_offset, ulong mirror_pitch\
</%def>

<%def name="define_stores()">\
// Stores the first `n_valid` lanes, or all if there are fewer.
static inline void store_lanes(vec values, global real *to, uint n_valid) {
    if (n_valid >= WIDTH) {
% if gpu:
        if ((size_t)to % sizeof(vec) == 0) *(global vec *)to = values;
        else
% endif
        store_vec(values, 0, to);
        return;
    }
% for lane in range(width - 1):
    if (n_valid > ${lane}) to[${lane}] = values.s${f"{lane:x}"};
% endfor
}
</%def>

## square[row] has the scores of the gene `top` + row with those from `left` on.
<%def name="store_square()">\
% for row in range(width):
        if (top + ${row} < n_rows)
            store_lanes(square[${row}], scores + offset + (top + ${row}) * pitch + left, n_columns - left);
% endfor
        if (mirrored && !(diagonal && left == top)) {
% for column in range(width):
            if (left + ${column} < n_columns)
                store_lanes((vec)(${", ".join(f"square[{row}].s{column:x}" for row in range(width))}),
                            mirror + mirror_offset + (left + ${column}) * mirror_pitch + top, n_rows - top);
% endfor
        }
</%def>

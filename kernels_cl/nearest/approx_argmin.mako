## What the approximate argmin kernels share. Each writes labels[set][row]: the centre with the least score, or a
## negative if rounding makes that ambiguous. A score is a constant plus a dot product with the row, so all of them are
## a GEMM. prepare_centres.cl lays those terms out in panels of `panel` centres, and bounds their error.
##
## The epilogue tracks a row's two least scores in about two operations a score. Scores come in blocks of `block`, and
## it keeps the least of each block and the least of each member, which is a position within the blocks. The argmin is
## where the best block and the best member cross, and the runner-up differs from it in one or the other.
## Each def works on variables whose names end in `tag`: `vector` is their type, and `whole` its integer twin.

<%def name="begin(tag, block, vector='vec', whole='ivec')">\
        ${vector} ${", ".join(f"{name}{tag} = REAL_MAX" for name in ["best", "second", *(f"member{m}_" for m in range(block))])};
        ${whole} label${tag} = 0;
</%def>

## `first` is the label of the first of the `scores`. The variable `also` keeps their least too.
<%def name="track(tag, scores, first, vector='vec', whole='ivec', also=None)">\
            {
                ${vector} least = ${scores[0]};
% for m, score in enumerate(scores):
% if m:
                least = LESSER(least, ${score});
% endif
                member${m}_${tag} = LESSER(member${m}_${tag}, ${score});
% endfor
% if also:
                ${also} = LESSER(${also}, least);
% endif
                const ${vector} loser = GREATER(best${tag}, least);
                second${tag} = LESSER(second${tag}, loser);
                label${tag} = least < best${tag} ? (${whole})(${first}) : label${tag};
                best${tag} = LESSER(best${tag}, least);
            }
</%def>

## `offsets` says how far each member's label is from its block's.
<%def name="finish(tag, offsets, vector='vec', whole='ivec')">\
        {
            ${vector} least = member0_${tag}, loser;
            ${whole} offset = 0;
% for m, offset in list(enumerate(offsets))[1:]:
            loser = GREATER(least, member${m}_${tag});
            second${tag} = LESSER(second${tag}, loser);
            offset = member${m}_${tag} < least ? (${whole})${offset} : offset;
            least = LESSER(least, member${m}_${tag});
% endfor
            label${tag} += offset;
        }
</%def>

## Takes in the result of another work-item, which saw other centres.
<%def name="merge(tag, best, second, label, vector='vec', whole='ivec')">\
            {
                const ${vector} other = ${best}, other_second = ${second}, loser = GREATER(best${tag}, other);
                const ${whole} other_label = ${label};
                second${tag} = LESSER(second${tag}, other_second);
                second${tag} = LESSER(second${tag}, loser);
                label${tag} = other < best${tag} ? other_label : label${tag};
                best${tag} = LESSER(best${tag}, other);
            }
</%def>

<%def name="parameters(labels, given='real')">\
global const vec *restrict x, uint first_segment, uint n_features,
    global const ${given} *restrict origin, real tolerance, real typical, global const real *restrict panels, uint n_panels,
    global const real *restrict bounds, uint n_bounds, global ${labels} *restrict labels\
</%def>

<%def name="read_bound()">\
        real slope = 0, margin = 0;
        for (uint i = set * n_bounds; i < (set + 1) * n_bounds; i++) {
            slope = fmax(slope, bounds[2 * i]);
            margin = fmax(margin, bounds[2 * i + 1]);
        }
</%def>

## Rounding can have moved the best centre's lead by slope |x| + margin at the very worst. The label stands if it then
## loses by at most `tolerance` times its squared distance, which is of the size of direct differences' own rounding.
## A lead within the `typical` fraction of the worst error, as that of an exact tie is, is ambiguous; so is NaN.
<%def name="mark_ambiguous(tag, length, centred_square, vector='vec', whole='ivec')">\
        {
            const ${vector} lead = second${tag} - best${tag}, worst = slope * ${length} + margin;
            const ${vector} allowed = tolerance * (${centred_square} + 2 * best${tag});
            label${tag} = lead > worst - allowed && lead > typical * worst ? label${tag} : (${whole})-1;
        }
</%def>

## The squared lengths of a vector of rows, whose feature f is `column`: from 0, and from the origin.
<%def name="row_norms(column, n_features, unroll='')">\
    vec square = 0, centred = 0;
    #pragma unroll ${unroll}
    for (uint f = 0; f < ${n_features}; f++) {
        const vec value = ${column}, d = value - origin[f];
        square += value * value;
        centred += d * d;
    }
</%def>

## Marks the ambiguous rows of the vector `v`, and stores its labels.
<%def name="store_labels(column, n_features, n_vectors, unroll='')">\
${row_norms(column, n_features, unroll)}\
${read_bound()}\
${mark_ambiguous("", "sqrt(square)", "centred")}\
    labels[(ulong)set * ${n_vectors} + v] = convert_int${width}(label);
</%def>

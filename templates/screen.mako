## What the two screens share: following the two least scores of a row at about two operations a score.
## Scores come in blocks of `members`. The least of each block and the least of each member are kept. The winner
## is where the best block and the best member cross, and the runner-up differs from it in one or the other.
## Each def works on variables whose names end in `tag`, of a vector type with its whole type.

<%def name="begin(tag, members, vector='vec', whole='ivec')">\
        ${vector} ${", ".join(f"{name}{tag} = REAL_MAX" for name in ["best", "second", *(f"member{m}_" for m in range(members))])};
        ${whole} label${tag} = 0;
</%def>

## `first` is the label of the first of the `scores`.
<%def name="follow(tag, scores, first, vector='vec', whole='ivec')">\
            {
                ${vector} least = ${scores[0]};
% for m, score in enumerate(scores):
% if m:
                least = LESSER(least, ${score});
% endif
                member${m}_${tag} = LESSER(member${m}_${tag}, ${score});
% endfor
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

## A row x is certain of its winner if the runner-up is more than slope |x| + margin behind.
<%def name="read_bound(set)">\
        real slope = 0, margin = 0;
        for (uint b = ${set} * n_bounds; b < (${set} + 1) * n_bounds; b++) {
            slope = fmax(slope, bounds[2 * b]);
            margin = fmax(margin, bounds[2 * b + 1]);
        }
</%def>

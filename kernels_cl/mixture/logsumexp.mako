## Takes component k's score into a row's greatest score `top`, whose it is, and the `sum` of exp(score - top).
<%def name="take_score(score, k, top, sum, best, vector=True)">\
                {
                    const ${"ivec" if vector else "int"} higher = ${score} > ${top};
                    const ${"vec" if vector else "real"} ratio = exp_negative${"_vec" if vector else ""}(-fabs(${score} - ${top}));
                    ${sum} = higher ? ${sum} * ratio + 1 : ${sum} + ratio;
                    ${best} = higher ? (${"ivec" if vector else "int"})(${k}) : ${best};
                    ${top} = higher ? ${score} : ${top};
                }
</%def>

## The four work-items t of a quad have seen different components for the same `n_rows` rows, in the arrays top, sum
## and best. Joins them, and stores the rows in fours, 32 apart, from `first` on.
## A tie goes to the first component.
<%def name="join_quad(n_rows, first)">\
<% unroll = "#pragma unroll" if tensor_cores == "ptx" else "#pragma unroll 1" %>\
% for bit, kept in ((2, n_rows // 2), (1, n_rows // 4)):
    ${unroll}
    for (uint r = 0; r < ${kept}; r++) {  // each keeps half of the rows, and hands on the rest
#define KEPT(a) (t & ${bit} ? a[${kept} + r] : a[r])
#define TAKEN(a) shuffle_xor((real)(t & ${bit} ? a[r] : a[${kept} + r]), ${bit})
        const real own = KEPT(top), other = TAKEN(top), other_sum = TAKEN(sum), ratio = exp_negative(-fabs(own - other));
        const int other_best = TAKEN(best), own_best = KEPT(best);
        sum[r] = other > own ? KEPT(sum) * ratio + other_sum : KEPT(sum) + other_sum * ratio;
        best[r] = other > own || (other == own && other_best < own_best) ? other_best : own_best;
        top[r] = fmax(own, other);
#undef KEPT
#undef TAKEN
    }
% endfor
    #pragma unroll
    for (uint r = 0; r < ${n_rows // 4}; r++) {
        const ulong out = ${first} + (t * ${n_rows // 4} + r) / 4 * 32 + (t * ${n_rows // 4} + r) % 4;
        tops[out] = top[r];
        sums[out] = sum[r];
        bests[out] = best[r];
    }
</%def>

## Online logsumexp and argmax: updates a row's greatest score, its component `best`, and the `sum` of
## exp(score - row_max) with component k's score.
<%def name="logsumexp_add(score, k, row_max, sum, best, vector=True)">\
                {
                    const ${"ivec" if vector else "int"} higher = ${score} > ${row_max};
                    const ${"vec" if vector else "real"} ratio = exp_negative${"_vec" if vector else ""}(-fabs(${score} - ${row_max}));
                    ${sum} = higher ? ${sum} * ratio + 1 : ${sum} + ratio;
                    ${best} = higher ? (${"ivec" if vector else "int"})(${k}) : ${best};
                    ${row_max} = higher ? ${score} : ${row_max};
                }
</%def>

## Merges the arrays row_max, sum and best across the four lanes t of a quad, which have seen different components for
## the same `n_rows` rows. Stores the rows in fours, 32 apart, from `first` on. A tie goes to the first component.
<%def name="logsumexp_quad(n_rows, first)">\
<% unroll = "#pragma unroll" if tensor_cores == "sm_90" else "#pragma unroll 1" %>\
% for bit, kept in ((2, n_rows // 2), (1, n_rows // 4)):
    ${unroll}
    for (uint r = 0; r < ${kept}; r++) {  // each keeps half of the rows, and hands on the rest
#define KEPT(a) (t & ${bit} ? a[${kept} + r] : a[r])
#define TAKEN(a) shuffle_xor((real)(t & ${bit} ? a[r] : a[${kept} + r]), ${bit})
        const real own = KEPT(row_max), other = TAKEN(row_max), other_sum = TAKEN(sum), ratio = exp_negative(-fabs(own - other));
        const int other_best = TAKEN(best), own_best = KEPT(best);
        sum[r] = other > own ? KEPT(sum) * ratio + other_sum : KEPT(sum) + other_sum * ratio;
        best[r] = other > own || (other == own && other_best < own_best) ? other_best : own_best;
        row_max[r] = fmax(own, other);
#undef KEPT
#undef TAKEN
    }
% endfor
    #pragma unroll
    for (uint r = 0; r < ${n_rows // 4}; r++) {
        const ulong out = ${first} + (t * ${n_rows // 4} + r) / 4 * 32 + (t * ${n_rows // 4} + r) % 4;
        maxima[out] = row_max[r];
        sums[out] = sum[r];
        bests[out] = best[r];
    }
</%def>

## Online logsumexp and argmax: updates a row's greatest score, its component `best`, and the `sum` of
## exp(score - row_max) with component k's score.
<%def name="logsumexp_add(score, k, row_max, sum, best, vector=True)">\
                {
                    const ${"ivec" if vector else "int"} higher = ${score} > ${row_max};
% if gpu and real == "float":
                    const ${"vec" if vector else "real"} ratio = exp2(-M_LOG2E_F * fabs(${score} - ${row_max}));
% else:
                    const ${"vec" if vector else "real"} ratio = exp_negative${"_vec" if vector else ""}(-fabs(${score} - ${row_max}));
% endif
                    ${sum} = higher ? ${sum} * ratio + 1 : ${sum} + ratio;
                    ${best} = higher ? (${"ivec" if vector else "int"})(${k}) : ${best};
                    ${row_max} = higher ? ${score} : ${row_max};
                }
</%def>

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

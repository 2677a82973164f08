## A leaf is LEAF points, stored column after column.

## Value m after the pointer p. A GPU loads four at a time.
<%def name="at(p, m, space='global')">\
${f"(({space} const real4 *)({p}))[{m // 4}].s{m % 4}" if gpu else f"({p})[{m}]"}\
</%def>

## A pack whose lane l is `value`, an expression in {l}.
<%def name="by_lane(value)">(pack)(${", ".join(value.format(l=l) for l in range(lanes))})</%def>

## The weight of a point of weight w at the squared distance q. `falloff` is -1 / (2 bandwidth^2).
<%def name="kernel_weight(q, w)">\
% if query != "gaussian":
(${q} <= cutoff2 ? (pack)(${w}) : (pack)0)\
% elif gpu and lanes > 1:
(${q} <= cutoff2 ? ${w} * ${by_lane(f"exp_negative({q}.s{{l}} * falloff)")} : (pack)0)\
% else:
(${q} <= cutoff2 ? ${w} * exp_negative${"" if gpu else "_vec"}(${q} * falloff) : (pack)0)\
% endif
</%def>

## A leaf is LEAF points, stored column after column.

## Value m after the pointer p. A GPU loads four at a time.
<%def name="at(p, m)">${f"((global const real4 *)({p}))[{m // 4}].s{m % 4}" if gpu else f"({p})[{m}]"}</%def>

## A pack whose lane l is `value`, an expression in {l}.
<%def name="by_lane(value)">(pack)(${", ".join(value.format(l=l) for l in range(lanes))})</%def>

## The weight of a point of weight w at the squared distance q. `falloff` is -1 / (2 bandwidth^2).
<%def name="pull(q, w)">\
% if job != "gaussian":
(${q} <= reach2 ? (pack)(${w}) : (pack)0)\
% elif gpu and lanes > 1:
(${q} <= reach2 ? ${w} * ${by_lane(f"exp_negative({q}.s{{l}} * falloff)")} : (pack)0)\
% else:
(${q} <= reach2 ? ${w} * exp_negative${"" if gpu else "_vec"}(${q} * falloff) : (pack)0)\
% endif
</%def>

## Declares q0, q1, ...: the squared distances from the pack of rows at `own` to each of a leaf's `points`,
## which are found `at_once` at a time. Those beyond `limit`, if given, may stop short of their last features.
<%def name="leaf_distances(own, points, limit=None)">\
pack ${", ".join(f"q{m} = 0" for m in range(leaf))};
% for members in (range(first, first + at_once) for first in range(0, leaf, at_once)):
for (uint start = 0; start < n_features; start += 32) {
    #pragma unroll ${unroll}
    for (uint f = start; f < min(start + 32, n_features); f++) {
        const pack column = *(global const pack *)(${own} + (ulong)f * TILE);
% for m in members:
        const pack d${m} = column - ${at(f"{points} + f * {leaf}", m)};
        q${m} += d${m} * d${m};
% endfor
    }
% if limit:
    pack least = q${members[0]};
% for m in members[1:]:
    least = lesser(least, q${m});
% endfor
    if (!any_lane(least <= ${limit})) break;
% endif
}
% endfor
</%def>

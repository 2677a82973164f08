## Squared Mahalanobis distances q = |U'(x - mean)|^2 of a vec of rows, `rows`, from the components of one pack.
## clcluster/mixture/packing.py lays the packs out. Each def leaves q0, q1, ...: one vec for each component.
##
## A mean is m + its rounding error e. The kernels take d = x - m, which is exact near the mean, and start
## each whitened coordinate at the bias -U'e, so that single precision holds far from the origin.

## Parameter i after the pointer p. A GPU loads four at a time.
<%def name="at(p, i)">${f"{p}[{i // 4}].s{i % 4}" if gpu else f"{p}[{i}]"}</%def>
<%def name="step(n)">${n // 4 if gpu else n}</%def>
<%def name="pointer()">${"local" if staged else "global"} const ${"real4" if gpu else "real"} *</%def>

## q0 += z^2 for `size` coordinates of z = U'd, from number `first` on. U is upper triangular, so they take
## a full rectangle of the earlier features and a triangle of their own.
<%def name="full_block(first, size)">\
<% padded = -(-size // 4) * 4 %>\
                vec ${", ".join(f"z{i} = {capture(at, 'p', i)}" for i in range(size))};
                p += ${step(padded)};
% if first != "0":
                #pragma unroll 2
                for (uint j = 0; j < ${first}; j++, p += ${step(padded)}) {
                    const vec d = rows[j * TILE_VECTORS] - ((${"local" if staged else "global"} const real *)pack)[4 + j];
% for i in range(size):
                    z${i} += d * ${at("p", i)};
% endfor
                }
% endif
<% place = 0 %>\
% for j in range(size):
                {
                    const vec d = rows[(${first} + ${j}) * TILE_VECTORS] - ${at("p", place)};
% for i in range(j, size):
                    z${i} += d * ${at("p", place + 1 + i - j)};
% endfor
                    q0 += z${j} * z${j};
                }
<% place += 1 + size - j %>\
% endfor
                p += ${step(-(-place // 4) * 4)};
</%def>

<%def name="full()">\
            vec q0 = 0;
            ${pointer()}p = pack + ${step(layout.head)};
            {
${full_block("0", layout.first_block)}\
            }
% if layout.first_block < layout.n_features:
            for (uint first = ${layout.first_block}; first < ${layout.n_features}; first += ${layout.block}) {
${full_block("first", layout.block)}\
            }
% endif
</%def>

## Whether every member of the diagonal `pack` lies so near the origin that its mean is folded into its bias.
<%def name="all_near()">${" + ".join(capture(at, "pack", layout.members + m) for m in range(layout.members))} == 0</%def>

## Adds one feature's z^2 to each member's sum, whose name begins with `sums`. The feature's terms are at p.
<%def name="add_feature(column, sums, near)">\
                    {
                        const vec column = ${column};
% for m in range(layout.members):
<% d = "column" if near else f"(column - {capture(at, 'p', 2 * layout.members + m)})" %>\
                        const vec z${m} = ${d} * ${at("p", m)} + ${at("p", layout.members + m)};
                        ${sums}${m} += z${m} * z${m};
% endfor
                    }
</%def>

## Runs of features are summed apart, which keeps the rounding of thousands of terms small.
<%def name="diagonal()">\
<% members = range(layout.members) %>\
            vec ${", ".join(f"q{m} = 0" for m in members)};
            ${pointer()}p = pack + ${step(layout.head)};
            for (uint first = 0; first < ${layout.n_features}; first += 128) {
                vec ${", ".join(f"run{m} = 0" for m in members)};
% for near in (True, False):
                ${f"if ({capture(all_near)})" if near else "else"} {
                    #pragma unroll 2
                    for (uint f = first; f < min(first + 128, ${layout.n_features}u); f++, p += ${step(3 * layout.members)})
${add_feature("rows[f * TILE_VECTORS]", "run", near)}\
                }
% endfor
% for m in members:
                q${m} += run${m};
% endfor
            }
</%def>

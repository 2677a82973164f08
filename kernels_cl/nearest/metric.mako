## Distances by direct differences, which hold far from the origin. `rows` and `centres` are lists of
## expressions in the feature f, each a real or a vec. Leaves a vec q<r>_<c> for each pair, which DISTANCE turns
## into their distance. With `missing`, a row's NaN are left out, and a row of nothing else gives NaN.
<%def name="define_distance()">\
#define DISTANCE(q) ${{"euclidean": "sqrt(q)", "manhattan": "(q)", "cosine": "((q) / 2)"}[metric]}
% if metric == "cosine":
// A compiler could fuse either product with the subtraction, and two kernels would then break a tie differently.
static inline vec rounded_gap(vec x, vec x_scale, vec c, vec c_scale) {
    #pragma OPENCL FP_CONTRACT OFF
    return x * x_scale - c * c_scale;
}
% endif
</%def>

<%def name="load(rows, centres)">\
% for r, value in enumerate(rows):
% if missing:
            const vec raw${r} = ${value}, m${r} = raw${r} == raw${r} ? (vec)1 : (vec)0, x${r} = raw${r} == raw${r} ? raw${r} : (vec)0;
% else:
            const vec x${r} = ${value};
% endif
% endfor
% for c, value in enumerate(centres):
            const vec c${c} = ${value};
% endfor
</%def>

## The cosine distance is half the squared distance of the two directions: 1 - cos would lose small angles.
<%def name="direct_distances(rows, centres)">\
<%
    pairs = [(r, c, f"{r}_{c}") for r in range(len(rows)) for c in range(len(centres))]
    def seen(r, c):
        return f"m{r} * c{c}" if missing else f"c{c}"
%>\
% if metric == "cosine":
        vec ${", ".join([f"sx{r} = 0" for r in range(len(rows))] + [f"sc{pair} = 0" for _, _, pair in pairs])};
        for (uint f = 0; f < n_features; f++) {
${load(rows, centres)}\
% for r in range(len(rows)):
            sx${r} += x${r} * x${r};
% endfor
% for r, c, pair in pairs:
            sc${pair} += ${seen(r, c)} * c${c};
% endfor
        }
% for scale in [f"sx{r}" for r in range(len(rows))] + [f"sc{pair}" for _, _, pair in pairs]:
        ${scale} = ${scale} > 0 ? 1 / sqrt(${scale}) : (vec)0;
% endfor
% endif
        vec ${", ".join([f"q{pair} = 0" for _, _, pair in pairs] + [f"count{r} = 0" for r in range(len(rows)) if missing])};
        #pragma unroll ${16 if gpu and len(rows) > 1 else 4}
        for (uint f = 0; f < n_features; f++) {
${load(rows, centres)}\
% for r, c, pair in pairs:
            const vec d${pair} = ${f"rounded_gap(x{r}, sx{r}, {seen(r, c)}, sc{pair})" if metric == "cosine" else f"x{r} - {seen(r, c)}"};
            q${pair} += ${f"fabs(d{pair})" if metric == "manhattan" else f"d{pair} * d{pair}"};
% endfor
% for r in range(len(rows) if missing else 0):
            count${r} += m${r};
% endfor
        }
% for r, c, pair in pairs:
% if metric == "cosine":
        q${pair} = sx${r} > 0 && sc${pair} > 0 ? q${pair} : (vec)2;  // a zero vector is at right angles to all
% endif
% if missing:
        q${pair} = count${r} > 0 ? q${pair} : (vec)NAN;
% endif
% endfor
</%def>

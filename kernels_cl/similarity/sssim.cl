<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
<%namespace file="/kernels_cl/similarity/squares.mako" import="*"/>
<%
    double = real == "double"
    signs = [("-", "+"), ("+", "-")][: 2 if both_signs else 1]  # negating a gene swaps the two operators
    pairs = [f"{row}_{sign}" for row in range(at_once) for sign in range(len(signs))]
    lanes = [f"s{lane:x}" for lane in range(width)]

    def lane_of(vector, row):
        return f"{vector}.{lanes[row]}" if at_once == width else f"((global const real *)&{vector})[first + {row}]"
%>\
// The SSSim scores of a block of pairs, from the genes' terms. For each step,
//     gap = |slope_a - slope_b|,    span = gap + |bend_a + bend_b|,
// where span is twice the greater distance of a slope from the pair's local mean. The score is 1 less the mean of
// gap / span over the steps whose span reaches CUTOFF, or 1 if none does.
//
// A work-item takes a square of WIDTH x WIDTH pairs, ${at_once} rows at a time.
// A group takes ${down} x ${across} squares.
#define CUTOFF ${"1e-5" if double else "1e-5f"}
// Steps are summed in runs, which keeps long sums accurate. Doubles divide slowly, so their run is a single fraction.
#define RUN ${8 if double else 64}
#define NEXT_STEP (2 * TILE_VECTORS)

% if gpu and not double:
static inline vec reciprocal(vec x) {
% if ptx:
    // NVIDIA's native_recip spends four more instructions on denormals, which are below the cut-off.
    float ${", ".join(lanes)};
% for lane in lanes:
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(${lane}) : "f"(x.${lane}));
% endfor
    return (vec)(${", ".join(lanes)});
% else:
    return 1 / x;
% endif
}
% endif

${define_stores()}
KERNEL void sssim(global const vec *restrict row_terms, uint n_rows, global const vec *restrict column_terms,
                  uint n_columns, uint n_steps, ${block_parameters()}) {
    for (uint position = get_local_id(0); position < ${down * across}; position += GROUP) {
        const uint top = (get_group_id(1) * ${down} + position / ${across}) * WIDTH;
        const uint left = (get_group_id(0) * ${across} + position % ${across}) * WIDTH;
        if (top >= n_rows || left >= n_columns || (diagonal && left < top)) continue;
        global const vec *rows = row_terms + vector_start(top / WIDTH, 2 * n_steps);
        global const vec *columns = column_terms + vector_start(left / WIDTH, 2 * n_steps);

        vec square[WIDTH];
% if gpu:
        #pragma unroll
% endif
        for (uint first = 0; first < WIDTH; first += ${at_once}) {
            global const vec *a = rows, *b = columns;
% for pair in pairs:
            vec total${pair} = 0;
            ${f"int{width}" if gpu else "ivec"} count${pair} = 0;
% endfor
            for (uint done = 0; done < n_steps; done += RUN) {
% for pair in pairs:
                vec sum${pair} = 0${f", divisor{pair} = 1" if double else ""};
% endfor
                #pragma unroll ${1 if not gpu else 2 if double else 4}
                for (uint i = min((uint)RUN, n_steps - done); i > 0; i--, a += NEXT_STEP, b += NEXT_STEP) {
                    const vec slopes = b[0], bends = b[TILE_VECTORS];
% for row in range(at_once):
% for sign, (minus, plus) in enumerate(signs):
<% pair = f"{row}_{sign}" %>\
                    {
                        const vec gap = fabs(slopes ${minus} ${lane_of("a[0]", row)});
                        const vec span = gap + fabs(bends ${plus} ${lane_of("a[TILE_VECTORS]", row)});
                        const ivec counts = span >= CUTOFF;
% if double:
                        sum${pair} = counts ? sum${pair} * span + gap * divisor${pair} : sum${pair};
                        divisor${pair} = counts ? divisor${pair} * span : divisor${pair};
% elif gpu:
                        sum${pair} = counts ? sum${pair} + gap * reciprocal(span) : sum${pair};
% else:
                        sum${pair} += counts ? gap / span : 0;
% endif
% if gpu:
                        count${pair} = convert_int${width}(counts) ? count${pair} + 1 : count${pair};
% else:
                        count${pair} -= counts;
% endif
                    }
% endfor
% endfor
                }
% for pair in pairs:
                total${pair} += sum${pair}${f" / divisor{pair}" if double else ""};
% endfor
            }
% for row in range(at_once):
            {
                vec least = 1;  // an approximate reciprocal can take the mean a little beyond
% for sign in range(len(signs)):
                const vec counted${sign} = convert_${real}${width}(count${row}_${sign});
                const vec mean${sign} = total${row}_${sign} / (counted${sign} > 0 ? counted${sign} : (vec)1);
                least = LESSER(mean${sign}, least);
% endfor
                const vec either = columns[0] + ${lane_of("rows[0]", row)};
                square[first + ${row}] = either == either ? 1 - least : (vec)undefined;  // an undefined gene's terms are NaN
            }
% endfor
        }

${store_square()}\
    }
}

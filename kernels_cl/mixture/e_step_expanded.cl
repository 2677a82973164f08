<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
<%include file="/templates/exp.mako"/>
<%include file="/kernels_cl/mixture/responsibilities.mako"/>
<%include file="/templates/mma.mako"/>
<%namespace file="/templates/mma/rows.mako" import="add_blocks, column, shuffle_xor4"/>
<%namespace file="/kernels_cl/mixture/logsumexp.mako" import="logsumexp_add, logsumexp_quad"/>
<% size = panel // 8 %>\
#define D ${layout.n_features}
#define BLOCKS ${-(-layout.n_features // 4)}
#define PANEL ${panel}
#define OWN ${2 * size}  // a work-item's components of a panel
#define TILES 2
#define FEATURE min(4 * b + t, D - 1u)
#define COMPONENT(i) (p * PANEL + (i) / 2 * 8 + 2 * t + (i) % 2)
// e_step.cl for diagonal covariances, with the squares expanded into a GEMM on tensor cores: see pack_expanded.cl. That
// loses digits if a mean lies many deviations from the origin. For such a distant component, the GEMM is a prefilter: it
// rules out the rows that score more than `cutoff` below their max, and the ambiguous rest are scored directly.
#define DISTANT ${4 if real == "float" else 1024} * D
#define SLACK (D + 64) * REAL_EPSILON  // a score is off by at most this fraction of its distance plus its mean's

static real exact_distance(global const real *restrict row, global const real *restrict packs, uint k) {
    global const real *term = packs + (ulong)(k / ${layout.members}) * ${layout.size} + ${layout.head} + k % ${layout.members};
    real q = 0;
    for (uint first = 0; first < D; first += 128) {
        real run = 0;
        #pragma unroll 8
        for (uint f = first; f < min(first + 128, (uint)D); f++, term += ${3 * layout.members}) {
            const real z = (row[(ulong)f * TILE] - term[${2 * layout.members}]) * term[0] + term[${layout.members}];
            run += z * z;
        }
        q += run;
    }
    return q;
}

KERNEL void e_step_expanded(global const real *restrict x, uint first_segment, global const real2 *restrict panels,
                            uint n_panels, uint panels_per_range, global real4 *restrict scores, uint n_scores,
                            global real *restrict maxima, global real *restrict sums, global ireal *restrict bests,
                            global const real *restrict origin, global const real *restrict packs, uint n_components,
                            real cutoff) {
    DECLARE_EXCHANGE
    const uint lane = get_local_id(0) % 32, t = lane % 4, row = get_global_id(0) - t, range = get_group_id(1);
    global const real *rows = x + row_start(first_segment * SEGMENT + row, D);
    real row_max[4], sum[4];
    int best[4];
    real4 max_bound = -REAL_MAX;
    for (uint r = 0; r < 4; r++) row_max[r] = -REAL_MAX, sum[r] = 0, best[r] = 0;
    for (uint p = range * panels_per_range; p < min((range + 1) * panels_per_range, n_panels); p++) {
        global const real2 *heads = panels + (ulong)p * PANEL * (1 + 4 * BLOCKS), *terms = heads + PANEL + lane;
        real4 z[${size}][TILES], q[OWN];
        real constants[OWN], offsets[OWN];
        #pragma unroll
        for (uint j = 0; j < ${size}; j++) z[j][0] = z[j][1] = heads[PANEL / 2 + 4 * j + t].s0101;
${add_blocks("BLOCKS", size, "FEATURE", "FEATURE", "(real2)origin[FEATURE]", squares=True)}\
% for i in range(2 * size):
        q[${i}] = ${column(f"z[{i // 2}]", i % 2)};
        constants[${i}] = heads[${i // 2 * 4} + t].s${i % 2};
        offsets[${i}] = heads[PANEL / 2 + ${i // 2 * 4} + t].s${i % 2};
% endfor

        #pragma unroll
        for (uint i = 0; i < OWN; i++)  // fmax ignores the NaN of an overflow
            max_bound = fmax(max_bound, constants[i] - SLACK * offsets[i] - (0.5f + SLACK) * fabs(q[i]));
        max_bound = fmax(max_bound, ${shuffle_xor4("max_bound", 1)});
        max_bound = fmax(max_bound, ${shuffle_xor4("max_bound", 2)});
        ulong ambiguous = 0;
        #pragma unroll
        for (uint i = 0; i < OWN; i++)
            if (offsets[i] > DISTANT && COMPONENT(i) < n_components) {
                const real4 gap = constants[i] + SLACK * offsets[i] - (0.5f - SLACK) * q[i] - max_bound;
                ambiguous |= (ulong)(${" | ".join(f"!(gap.s{r} < -cutoff && gap.s{r} >= -REAL_MAX) << {r}" for r in range(4))}) << 4 * i;
            }
        while (ambiguous) {
            const uint bit = 63 - clz(ambiguous);
            const real exact = exact_distance(rows + bit % 4, packs, COMPONENT(bit / 4));
            ambiguous ^= 1ul << bit;
            #pragma unroll
            for (uint i = 0; i < OWN; i++) q[i] = (ireal4)(0, 1, 2, 3) + (ireal)(4 * i) == (ireal)bit ? (real4)exact : q[i];
        }

        #pragma unroll
        for (uint i = 0; i < OWN; i++) {
            const real4 score = constants[i] - 0.5f * fmin(q[i], (real4)MAX_DISTANCE);
            if (COMPONENT(i) < n_scores) scores[(scores_start(row / SEGMENT, COMPONENT(i), n_scores) + row % SEGMENT) / 4] = score;
% for r in range(4):
${logsumexp_add(f"score.s{r}", "COMPONENT(i)", f"row_max[{r}]", f"sum[{r}]", f"best[{r}]", vector=False)}\
% endfor
        }
    }
${logsumexp_quad(4, "range * get_global_size(0) + row")}\
}

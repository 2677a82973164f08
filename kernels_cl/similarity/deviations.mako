## Every correlation is the cosine of two genes' deviations, over the samples that both have:
##     pearson    x - mean
##     spearman   rank - mean rank
##     bicor      u (1 - u^2)^2 where |u| < 1, and else 0, with u = (x - median) / (9 MAD); or if the MAD is 0, x - mean
## A gene's mean, ranks, median and MAD are those of the shared samples too, so they depend on its partner's gaps.

## The buffers that centre.cl has filled for a panel.
<%def name="centred_parameters(name)">\
% if measure == "bicor":
global const real *restrict ${name}_sorted, global const uint *restrict ${name}_places, \
% endif
global const real *restrict ${name}_centred, global const uint *restrict ${name}_gaps, global const uint *restrict ${name}_n_gaps\
</%def>

<%def name="gene_of(name, index)">\
{${", ".join(f"{name}_{part} + (ulong){index} * n_vectors * WIDTH" for part in ["sorted", "places"] * (measure == "bicor") + ["centred", "gaps"])}, ${name}_n_gaps[${index}]}\
</%def>

<%def name="define_deviations()">\
typedef struct {
% if measure == "bicor":
    global const real *sorted;
    global const uint *places;
% endif
    global const real *values;
    global const uint *gaps;
    uint n_gaps;
} Gene;

#define VECTOR(gene, i) ((global const vec *)(gene).values)[i]
#define SHARED(a, b, i) (VECTOR(a, i) + VECTOR(b, i) == VECTOR(a, i) + VECTOR(b, i))

typedef struct {
    real centre;
    real factor;  // 1 / (9 MAD), or 0 for deviations without weights
} Scale;

static inline uint count_shared(Gene a, Gene b, uint n_samples) {
    uint n = n_samples - a.n_gaps;
    for (uint i = 0; i < b.n_gaps; i++) n -= !isnan(a.values[b.gaps[i]]);
    return n;
}

// It is summed from one of the values, so that equal values are exactly their mean.
static inline real shared_mean(Gene a, Gene b, uint n_shared, uint n_vectors) {
    uint s = 0;
    while (isnan(a.values[s] + b.values[s])) s++;
    vec sum = 0;
    for (uint i = 0; i < n_vectors; i++) sum += SHARED(a, b, i) ? VECTOR(a, i) - a.values[s] : 0;
    return a.values[s] + sum_lanes(sum) / n_shared;
}

% if measure == "bicor":
// The k-th smallest of a's shared values, from 0: it lies one place further for each of b's gaps up to there.
static inline real shared_value(Gene a, Gene b, uint k) {
    for (uint place = k;;) {
        uint next = k;
        for (uint i = 0; i < b.n_gaps; i++) next += a.places[b.gaps[i]] <= place;
        if (next == place) return a.sorted[place];
        place = next;
    }
}

// The k-th smallest distance from the median. The k + 1 nearest values are consecutive, and bisection finds the first.
static inline real shared_distance(Gene a, Gene b, uint n_shared, real median, uint k) {
    uint first = 0;
    for (uint last = n_shared - k - 1; first < last;) {
        const uint middle = (first + last) / 2;
        if (median - shared_value(a, b, middle) > shared_value(a, b, middle + k + 1) - median) first = middle + 1;
        else last = middle;
    }
    return GREATER(median - shared_value(a, b, first), shared_value(a, b, first + k) - median);
}
% endif

static inline Scale scale_of(Gene a, Gene b, uint n_shared, uint n_vectors) {
% if measure == "bicor":
    const uint lower = (n_shared - 1) / 2, upper = n_shared / 2;
    const real median = (shared_value(a, b, lower) + shared_value(a, b, upper)) / 2;
    real mad = shared_distance(a, b, n_shared, median, lower);
    if (upper > lower) mad = (mad + shared_distance(a, b, n_shared, median, upper)) / 2;
    if (mad >= REAL_MIN) return (Scale){median, 1 / (9 * mad)};
% endif
    return (Scale){${0 if measure == "spearman" else "shared_mean(a, b, n_shared, n_vectors)"}, 0};
}

// Vector i of a's deviations, which are 0 in the samples that are not shared.
static inline vec deviations(Gene a, Gene b, Scale scale, uint i) {
    vec found = VECTOR(a, i) - scale.centre;
% if measure == "spearman":
    // A centred rank is half the number of smaller values less that of larger ones. Ranks that differ do so by 1 or more.
    for (uint gap = 0; gap < b.n_gaps; gap++) {
        const real lost = a.values[b.gaps[gap]];
        if (!isnan(lost)) found -= LESSER(GREATER(VECTOR(a, i) - lost, (vec)-1), (vec)1) / 2;
    }
% elif measure == "bicor":
    if (scale.factor > 0) {
        const vec u = LESSER(GREATER(found * scale.factor, (vec)-1), (vec)1), room = 1 - u * u;
        found = u * room * room;
    }
% endif
    return SHARED(a, b, i) ? found : 0;
}
</%def>

## Declares `vec totals[n_sums]`, and runs the body, which adds to `sums`, for every `stride`-th i below n_vectors.
## The terms are added in runs, since one long sum of many equal terms would round them all the same way.
<%def name="sum_in_runs(n_sums, first=0, stride=1)">\
    vec totals[${n_sums}] = {0};
    for (uint run = ${first}; run < n_vectors; run += 32 * ${stride}) {
        vec sums[${n_sums}] = {0};
        #pragma unroll ${4 if stride != 1 else 1}
        for (uint i = run; i < min(run + 32 * ${stride}, n_vectors); i += ${stride}) {
${caller.body()}\
        }
        for (uint j = 0; j < ${n_sums}; j++) totals[j] += sums[j];
    }
</%def>

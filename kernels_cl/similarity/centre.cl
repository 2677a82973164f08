<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
// The first step towards a gene's correlations, which needs all the digits of its values. For each gene, in a row of `pitch`:
% if measure == "spearman":
//     centred   its ranks less their mean, where tied values share their mean rank
% else:
//     centred   its values less one of the middle ones, over the largest such difference
% endif
//     gaps      the samples that it lacks, of which there are n_gaps[gene]
% if measure == "bicor":
//     sorted    `centred` in ascending order, and each sample's `places` in that
% endif
// `centred` is NaN in the gaps and the padding, and throughout for a gene without a score: states[gene] says why.
// A gene counts as constant if its values differ by at most `residue` times their size. A work-item takes one gene.
% if n_parts == 1:
typedef real Value;
#define VALUE(s) values[(ulong)(s) * TILE]
#define ROUGH(a) (a)
#define MINUS(a, b) ((a) - (b))
% else:
typedef real4 Value;  // three floats that add up to it
#define PART(s, part) values[((ulong)(s) * 3 + (part)) * TILE]
#define VALUE(s) ((Value)(PART(s, 0), PART(s, 1), PART(s, 2), 0))
#define ROUGH(a) (a).s0
#define MINUS(a, b) ((((a).s0 - (b).s0) + ((a).s1 - (b).s1)) + ((a).s2 - (b).s2))
% endif
% if measure != "pearson":
typedef Value HeapValue;
#define PRECEDES(value, index, other_value, other_index) (MINUS(value, other_value) < 0)
<%include file="/templates/heap.mako"/>
% endif

KERNEL void centre(global const real *restrict x, uint n_genes, uint n_samples, uint pitch, uint min_samples, real residue,
% if measure != "pearson":
                   global Value *restrict heap, global int *restrict order,
% endif
% if measure == "bicor":
                   global ${term} *restrict sorted, global uint *restrict places,
% endif
                   global ${term} *restrict centred, global uint *restrict gaps, global uint *restrict n_gaps,
                   global uchar *restrict states) {
    const uint gene = get_global_id(0);
    if (gene >= n_genes) return;
    const ulong start = (ulong)gene * pitch;
    global const real *values = x + row_start(gene, n_samples * ${n_parts});
    centred += start;

    Value first = 0;
    real largest = 0${", total = 0" if measure == "pearson" else ""};
    uint n = 0;
    for (uint s = 0; s < n_samples; s++) {
        const Value value = VALUE(s);
        if (isnan(ROUGH(value))) {
            gaps[start + s - n] = s;
            continue;
        }
        first = n ? first : value;
        largest = GREATER(fabs(MINUS(value, first)), largest);
% if measure == "pearson":
        total += MINUS(value, first);
% else:
        heap[start + n] = value;
        order[start + n] = s;
% endif
        n++;
    }
    const uchar state = n < min_samples ? ${int(GeneState.MISSING)} : largest <= residue * fabs(ROUGH(first)) ? ${int(GeneState.CONSTANT)} : ${int(GeneState.SCORED)};
    states[gene] = state;
    n_gaps[gene] = state == ${int(GeneState.SCORED)} ? n_samples - n : 0;
    for (uint s = state == ${int(GeneState.SCORED)} ? n_samples : 0; s < pitch; s++) centred[s] = NAN;
    if (state != ${int(GeneState.SCORED)}) return;

% if measure == "pearson":
    // Not the mean itself: beside an outlier it lies far from the other values, and would cost them their digits.
    Value middle = first;
    real nearest = INFINITY;
    for (uint s = 0; s < n_samples; s++) {
        const real distance = fabs(MINUS(VALUE(s), first) - total / n);
        if (distance < nearest) nearest = distance, middle = VALUE(s);
    }
    for (uint s = 0; s < n_samples; s++) centred[s] = (${term})(MINUS(VALUE(s), middle) / largest);
% else:
    heap += start;
    order += start;
    for (uint i = n / 2; i-- > 0;) sift_down(heap, order, n, i, heap[i], order[i]);
    sort_heap(heap, order, n);
    for (uint i = 0; i < n_samples - n; i++) centred[gaps[start + i]] = NAN;
% endif
% if measure == "spearman":
    for (uint low = 0, high = 0; low < n; low = high) {
        while (high < n && MINUS(heap[high], heap[low]) == 0) high++;
        for (uint i = low; i < high; i++) centred[order[i]] = (${term})((int)(low + high) - (int)n) / 2;
    }
% elif measure == "bicor":
    for (uint i = 0; i < n; i++) {
        centred[order[i]] = sorted[start + i] = (${term})(MINUS(heap[i], heap[n / 2]) / largest);
        places[start + order[i]] = i;
    }
    for (uint i = 0; i < n_samples - n; i++) places[start + gaps[start + i]] = UINT_MAX;
% endif
}

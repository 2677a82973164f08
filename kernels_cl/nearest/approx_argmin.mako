## What the approximate argmin kernels share. Each writes labels[set][row]: the centre with the least score, or a
## negative if rounding makes that ambiguous. A score is a constant plus a dot product with the row, so all of them are
## a GEMM. prepare_centres.cl lays those terms out in panels of `panel` centres, and bounds their error.

<%def name="parameters(given='real')">\
global const vec *restrict x, uint first_segment, uint n_features,
    global const ${given} *restrict origin, real tolerance, real typical, global const real *restrict panels, uint n_panels,
    global const real *restrict bounds, uint n_bounds, global int${width} *restrict labels\
</%def>

## Goes before the kernel.
<%def name="argmin_epilogue()">\
#define BLOCK ${block}
#define EPILOGUE static inline __attribute__((always_inline))

// The two least scores of each of a vec of rows, tracked in about two operations a score. Scores come in blocks of
// BLOCK. We keep the least of each block and the least of each member, which is a position within the blocks. The
// argmin is where the best block and the best member cross, and the runner-up differs from it in one or the other.
typedef struct {
    vec best, second, members[BLOCK];
    ivec label;
} Argmin;

EPILOGUE void begin(Argmin *argmin) {
    argmin->best = argmin->second = REAL_MAX;
    argmin->label = 0;
    #pragma unroll
    for (uint m = 0; m < BLOCK; m++) argmin->members[m] = REAL_MAX;
}

// Takes in the least score of some other centres, and its label.
EPILOGUE void offer(Argmin *argmin, vec score, ivec label) {
    const vec loser = GREATER(argmin->best, score);
    argmin->second = LESSER(argmin->second, loser);
    argmin->label = score < argmin->best ? label : argmin->label;
    argmin->best = LESSER(argmin->best, score);
}

// Takes in the scores of the centres from `first` on, and returns their least.
EPILOGUE vec track(Argmin *argmin, const vec scores[BLOCK], int first) {
    vec least = scores[0];
    #pragma unroll
    for (uint m = 0; m < BLOCK; m++) {
        if (m > 0) least = LESSER(least, scores[m]);
        argmin->members[m] = LESSER(argmin->members[m], scores[m]);
    }
    offer(argmin, least, (ivec)first);
    return least;
}

EPILOGUE void finish(Argmin *argmin) {
    vec least = argmin->members[0];
    ivec offset = 0;
    #pragma unroll
    for (int m = 1; m < BLOCK; m++) {
        const vec member = argmin->members[m], loser = GREATER(least, member);
        argmin->second = LESSER(argmin->second, loser);
        offset = member < least ? (ivec)m : offset;
        least = LESSER(least, member);
    }
    argmin->label += offset;
}

// Takes in the finished result of a work-item that saw other centres.
EPILOGUE void merge(Argmin *argmin, vec best, vec second, ivec label) {
    argmin->second = LESSER(argmin->second, second);
    offer(argmin, best, label);
}

// The most that rounding can have moved the best centre's lead, for rows of this length.
EPILOGUE vec worst_error(global const real *bounds, uint n_bounds, uint set, vec length) {
    real slope = 0, margin = 0;
    for (uint i = set * n_bounds; i < (set + 1) * n_bounds; i++) {
        slope = fmax(slope, bounds[2 * i]);
        margin = fmax(margin, bounds[2 * i + 1]);
    }
    return slope * length + margin;
}

// A label stands if, after the worst error, it loses by at most `tolerance` times its squared distance, which is of
// the size of direct differences' own rounding. A lead within the `typical` fraction of the worst error, as that of an
// exact tie is, is ambiguous; so is NaN. `centred` is the rows' squared length from the origin.
EPILOGUE int${width} settled_label(const Argmin *argmin, vec worst, vec centred, real tolerance, real typical) {
    const vec lead = argmin->second - argmin->best, allowed = tolerance * (centred + 2 * argmin->best);
    return convert_int${width}(lead > worst - allowed && lead > typical * worst ? argmin->label : (ivec)-1);
}
</%def>

## After finish(): each lane takes in its partners' results (templates/tile/layout.mako).
<%def name="merge_partners(argmin)">\
        FOR_PARTNERS(bit, PARTNERS) {
            const vec best = from_partner(${argmin}.best, bit), second = from_partner(${argmin}.second, bit);
            merge(&${argmin}, best, second, integers_from_partner(${argmin}.label, bit));
        }
</%def>

## Declares the squared lengths of a vec of rows, whose feature f is `column`: `square` from 0, `centred` from the origin.
<%def name="row_norms(column, n_features, unroll='')">\
    vec square = 0, centred = 0;
    #pragma unroll ${unroll}
    for (uint f = 0; f < ${n_features}; f++) {
        const vec value = ${column}, d = value - origin[f];
        square += value * value;
        centred += d * d;
    }
</%def>

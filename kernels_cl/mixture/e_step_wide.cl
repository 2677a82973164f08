<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
<%include file="/templates/exp.mako"/>
<%include file="/kernels_cl/mixture/responsibilities.mako"/>
<%namespace file="/kernels_cl/mixture/logsumexp.mako" import="logsumexp_add"/>
#define D ${layout.n_features}
#define MEMBERS ${layout.members}
#define SLAB ${16 if local_memory >= 8192 * real_bytes else 8}
#define SLICES (GROUP / 32)
#define FEATURE_FOURS (3 * MEMBERS / 4)  // the real4s of a pack that belong to one feature
#define OWN_COLUMNS (SLAB / SLICES)
#define OWN_FOURS ((SLAB * FEATURE_FOURS + 31) / 32)
#define LONG_ROWS ${int(layout.n_features > 128 and real == "float")}
#define PACK(nth) (packs + (ulong)min(range * packs_per_range + (nth), n_packs - 1) * ${layout.size // 4})
#define FOR_MEMBERS(m) _Pragma("unroll") for (uint m = 0; m < MEMBERS; m++)

// q += z^2 for the features of a slab, where z = (x - mean) / deviation. A `near` pack has its means in its biases.
static inline __attribute__((always_inline))
void add_slab(vec q[MEMBERS], local const vec *columns, local const real4 *fours, bool near) {
    #pragma unroll
    for (uint f = 0; f < SLAB; f++) {
        real terms[3 * MEMBERS];
        #pragma unroll
        for (uint i = 0; i < FEATURE_FOURS; i++) vstore4(fours[f * FEATURE_FOURS + i], i, terms);
        const real *inverses = terms, *biases = terms + MEMBERS, *means = terms + 2 * MEMBERS;
        const vec column = columns[f * 32];
        FOR_MEMBERS(m) {
            const vec z = (near ? column : column - means[m]) * inverses[m] + biases[m];
            q[m] += z * z;
        }
    }
}

<%def name="fetch(nth, first_feature)">\
            {
                const uint first = ${first_feature};
                global const real4 *source = PACK(${nth}) + ${layout.head // 4};
                #pragma unroll
                for (uint i = 0; i < OWN_COLUMNS; i++) next_columns[i] = rows[min(first + i * SLICES + slice, D - 1u) * TILE_VECTORS];
                #pragma unroll
                for (uint i = 0; i < OWN_FOURS; i++) {
                    const uint at = first * FEATURE_FOURS + 32 * i + item;
                    next_fours[i] = at < D * FEATURE_FOURS ? source[at] : (real4)0;
                }
            }
</%def>\
// e_step.cl for diagonal covariances and many features. 32 work-items take a vec of rows each, and SLICES such sets
// share those rows and take a range of the packs each. SLAB features of both are in local memory while the next are
// fetched.
KERNEL void e_step_wide(global const vec *restrict x, uint first_segment, global const real4 *restrict packs,
                        uint n_packs, uint packs_per_range, global vec *restrict scores, uint n_scores,
                        global vec *restrict maxima, global vec *restrict sums, global ivec *restrict bests) {
    local vec columns[SLAB * 32];
    local real4 staged[SLICES][32 * OWN_FOURS];
    const uint item = get_local_id(0) % 32, slice = get_local_id(0) / 32, range = get_group_id(1) * SLICES + slice;
    const uint v = get_group_id(0) * 32 + item;
    global const vec *rows = x + vector_start(first_segment * SEGMENT_VECTORS + v, D);
    vec row_max = -REAL_MAX, sum = 0, next_columns[OWN_COLUMNS];
    ivec best = 0;
    real4 next_fours[OWN_FOURS];
${fetch("0", "0")}\
    for (uint nth = 0; nth < packs_per_range; nth++) {
        global const real *constants = (global const real *)PACK(nth), *distant = constants + MEMBERS;
        bool near = true;
        FOR_MEMBERS(m) near &= distant[m] == 0;
        vec q[MEMBERS] = {0}, earlier[MEMBERS] = {0};
        #pragma unroll 1
        for (uint next = SLAB; next < D + SLAB; next += SLAB) {
            barrier(CLK_LOCAL_MEM_FENCE);
            #pragma unroll
            for (uint i = 0; i < OWN_COLUMNS; i++) columns[(i * SLICES + slice) * 32 + item] = next_columns[i];
            #pragma unroll
            for (uint i = 0; i < OWN_FOURS; i++) staged[slice][32 * i + item] = next_fours[i];
            barrier(CLK_LOCAL_MEM_FENCE);
${fetch("nth + (next >= D)", "next < D ? next : 0")}\
            if (near) add_slab(q, columns + item, staged[slice], true);
            else add_slab(q, columns + item, staged[slice], false);
            // Runs of features are summed apart, which keeps the rounding small.
            if (LONG_ROWS && next % 128 == 0) FOR_MEMBERS(m) earlier[m] += q[m], q[m] = 0;
        }
        if (range * packs_per_range + nth < n_packs) FOR_MEMBERS(m) {
            const uint k = (range * packs_per_range + nth) * MEMBERS + m;
            const vec score = constants[m] - 0.5f * LESSER(LONG_ROWS ? q[m] + earlier[m] : q[m], (vec)MAX_DISTANCE);
            if (n_scores) scores[scores_start(v / SEGMENT_VECTORS, k, n_scores) / WIDTH + v % SEGMENT_VECTORS] = score;
${logsumexp_add("score", "k", "row_max", "sum", "best")}\
        }
    }
    const ulong out = range * get_num_groups(0) * 32 + v;
    maxima[out] = row_max, sums[out] = sum, bests[out] = best;
}

<%include file="/templates/real.mako"/>
<%include file="/kernels_cl/neighbors/distance.mako"/>
<%include file="/kernels_cl/neighbors/nearest_heap.mako"/>
<%namespace file="/kernels_cl/neighbors/window.mako" import="*"/>
${define_packs()}
#define PIECE ${piece}  // the rows that are measured together

typedef struct {
    global const int *queries;  // the pack's
    int first_own;              // the index among the rows of query 0, which is not its own neighbour; or negative
    uint k;
    global real *distances;
    global int *neighbours;
    global real *reaches;       // the pack's
    global int *farthest;
} Heaps;

// Offers the queries of a pack those rows whose bits they have in `passed`.
static inline void offer(const Heaps *heaps, const pack sums[PIECE], ipack passed, global const int *indices) {
    union { pack packs[PIECE]; real lanes[PIECE][PACK]; } found;
    union { ipack whole; ireal lanes[PACK]; } bits;
    #pragma unroll
    for (uint j = 0; j < PIECE; j++) found.packs[j] = sums[j];
    bits.whole = passed;
    for (uint lane = 0; lane < PACK; lane++) {
        if (!bits.lanes[lane]) continue;
        const int query = heaps->queries[lane], itself = heaps->first_own < 0 ? -1 : heaps->first_own + query;
        global real *distances = heaps->distances + (ulong)query * heaps->k;
        global int *neighbours = heaps->neighbours + (ulong)query * heaps->k;
        for (uint left = bits.lanes[lane]; left; left &= left - 1) {
            const uint j = 31 - clz(left & -left);
            if (indices[j] >= 0 && indices[j] != itself && PRECEDES(found.lanes[j][lane], indices[j], distances[0], neighbours[0]))
                sift_down(distances, neighbours, heaps->k, 0, found.lanes[j][lane], indices[j]);
        }
        heaps->reaches[lane] = distances[0];
        heaps->farthest[lane] = neighbours[0];
    }
}

// Measures a pack of queries against the PIECE rows from place `first` on, and gives its new reach.
static inline __attribute__((always_inline)) pack scan_piece(const Heaps *heaps, global const pack *own, pack reach, uint n_features,
                                                             global const real *rows, global const int *indices, uint first) {
    rows += (ulong)(first / LEAF) * n_features * LEAF + first % LEAF;
    pack sums[PIECE] = {0};
    #pragma unroll ${4 if gpu else 1}
    for (uint f = 0; f < n_features; f++, rows += LEAF) {
        const pack value = own[f * (LEAF / PACK)];
% if gpu:
        real column[PIECE];
        #pragma unroll
        for (uint j = 0; j < PIECE / 4; j++) vstore4(((global const real4 *)rows)[j], j, column);
% else:
        global const real *column = rows;
% endif
        #pragma unroll
        for (uint j = 0; j < PIECE; j++) {
            const pack d = value - column[j];
            sums[j] += TERM(d);
        }
    }
    pack least = sums[0];
    #pragma unroll
    for (uint j = 1; j < PIECE; j++) least = LESSER(least, sums[j]);
    if (!ANY(least <= reach)) return reach;
    ipack passed = 0;
    #pragma unroll
    for (uint j = 0; j < PIECE; j++) passed |= WHERE(sums[j] <= reach, as_int(1u << j));
    offer(heaps, sums, passed, indices + first);
    return *(global const pack *)heaps->reaches;
}

% if filtered:
// Takes into each query's heap the pieces of the window that filter_leaves.cl has marked for it, and clears the marks.
% else:
// Takes into each query's heap the rows of the window that the bounds do not rule out.
% endif
KERNEL void scan_leaves(${parameters()},
    ${"global uint *restrict marks" if filtered else capture(bound_parameters)}, global const real *restrict rows, global const int *restrict indices,
    global const int *restrict query_indices, int first_own, uint k, global real *distances, global int *neighbours) {
${load_pack()}\
    const Heaps heaps = {query_indices + place, first_own, k, distances, neighbours, (global real *)reaches + place, (global int *)farthest + place};
% if filtered:
    // One flat loop, so that neighbouring work-items measure at the same time, wherever their marks are.
    const uint n_words = (n_window * (LEAF / PIECE) + 31) / 32;
    marks += get_global_id(0);
    for (uint word = 0, bits = 0;; bits &= bits - 1) {
        while (!bits && word < n_words) bits = marks[word++ * n_places];
        if (!bits) break;
        marks[(word - 1) * n_places] = 0;
        const uint piece = (word - 1) * 32 + 31 - clz(bits & -bits), leaf = (first_leaf + piece / (LEAF / PIECE)) % n_leaves;
        reach = scan_piece(&heaps, own, reach, n_features, rows, indices, leaf * LEAF + piece % (LEAF / PIECE) * PIECE);
    }
% else:
<%call expr="each_leaf_in_reach()">\
            for (uint first = leaf * LEAF; first < (leaf + 1) * LEAF; first += PIECE)
                reach = scan_piece(&heaps, own, reach, n_features, rows, indices, first);
</%call>\
% endif
}

<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
<%include file="/kernels_cl/mixture/responsibilities.mako"/>
#define FEATURES ${n_features}
#define FOURS ${-(-n_features // 4)}  // of a row in the copy
#define BLOCKS ${n_features // 8 + 1}  // of 8 columns, which hold the features and then the root
#define TILES (BLOCKS * (BLOCKS + 1) / 2)
#define N_LANES (GROUP / TILES)
#define STAGED (N_LANES * ${rows_per_lane})
#define PITCH (2 * BLOCKS + 1)  // an odd number of real4s spreads rows over the memory banks
#define LOADS ((STAGED * 2 * BLOCKS + GROUP - 1) / GROUP)
#define SPAN (32 * GROUP)
#define FOR_EACH(i, n) _Pragma("unroll") for (uint i = 0; i < n; i++)
// A block is two fours that lie BLOCKS apart, so that neighbouring work-items read neighbouring fours.
#define COLUMN(block, i) (4 * ((block) + (i) / 4 * BLOCKS) + (i) % 4)
#if N_LANES == 0
#error These covariances need a larger work-group than the device allows for them.
#endif

<%def name="fetch(first)">\
            FOR_EACH(i, LOADS) {
                const uint e = i * GROUP + id, place = ${first} + e / (2 * BLOCKS);
                const uint row = first_row + listed[min(place, n_listed - 1)];
                next_values[i] = rows[(ulong)(first_segment * SEGMENT + row) * FOURS + min(e % (2 * BLOCKS), FOURS - 1u)];
                next_resps[i] = place < n_listed ? resps[scores_start(row / SEGMENT, k, n_scores) + row % SEGMENT] : 0;
            }
</%def>\
// scatter_gpu.cl for full covariances, where a row belongs to a few of many components. With u = sqrt(r) (x - centre, 1),
// a component's statistics are the Gram matrix u'u. A work-group takes one component. It lists the rows that are in the
// component's mask, from mask_rows.cl, and stages their u from a row-major copy. A work-item keeps an 8 x 8 tile of the
// matrix in registers, for one in N_LANES of those rows. The group writes one triangle to partials[split][slot][component].
KERNEL void scatter_compact(global const real4 *restrict rows, uint first_segment, uint n_segments,
                            global const real *restrict resps, uint n_scores, global const uint *restrict masks,
                            global const real *restrict centres, uint n_components, global real *restrict partials) {
    local real4 staged[STAGED * PITCH > 2 * GROUP ? STAGED * PITCH : 2 * GROUP], centre[2 * BLOCKS], kept[2 * BLOCKS], ones[2 * BLOCKS];
    local ushort listed[SPAN];
    local uint ends[2][GROUP];
    const uint id = get_local_id(0), k = get_group_id(0), lane = min(id / TILES, N_LANES - 1u);
    uint left = 0, right = id % TILES;
    for (; right > left; left++) right -= left + 1;
    for (uint f = id; f < 8 * BLOCKS; f += GROUP) {
        ((local real *)centre)[f] = f < FEATURES ? centres[k * FEATURES + f] : 0;
        ((local real *)kept)[f] = f < FEATURES;
        ((local real *)ones)[f] = f == FEATURES;
    }
    real sums[8][8] = {{0}};

    for (uint first_row = (uint)get_group_id(1) * SPAN; first_row < n_segments * SEGMENT; first_row += (uint)get_num_groups(1) * SPAN) {
        // Each work-item has the bits of 32 rows. A prefix sum of their counts gives their places in the list.
        const uint own_row = first_row + 32 * id;
        uint bits = own_row < n_segments * SEGMENT ? masks[2 * ((ulong)(own_row / 64) * n_components + k) + id % 2] : 0;
        uint end = popcount(bits), turn = 0;
        for (uint step = 1; step <= GROUP; step *= 2, turn ^= 1) {
            ends[turn][id] = end;
            barrier(CLK_LOCAL_MEM_FENCE);
            end += id >= step ? ends[turn][id - step] : 0;
        }
        const uint n_listed = ends[turn ^ 1][GROUP - 1];
        for (; bits; bits ^= 1u << (31 - clz(bits))) listed[--end] = 32 * id + 31 - clz(bits);
        barrier(CLK_LOCAL_MEM_FENCE);

        real4 next_values[LOADS];
        real next_resps[LOADS];
        if (n_listed) {
${fetch("0")}\
        }
        for (uint first = 0; first < n_listed; first += STAGED) {
            FOR_EACH(i, LOADS) {
                const uint e = i * GROUP + id, four = e % (2 * BLOCKS);
                const real4 d = (next_values[i] - centre[four]) * kept[four] + ones[four];
                if (e < STAGED * 2 * BLOCKS) staged[e / (2 * BLOCKS) * PITCH + four] = ${"native_sqrt" if ptx else "sqrt"}(next_resps[i]) * d;
            }
${fetch("first + STAGED")}\
            barrier(CLK_LOCAL_MEM_FENCE);
            #pragma unroll 2
            for (uint r = 0; r < min(n_listed - first, (uint)STAGED); r += N_LANES) {
                local const real4 *u = staged + (r + lane) * PITCH;
                real a[8], b[8];
                vstore4(u[left], 0, a), vstore4(u[left + BLOCKS], 1, a);
                vstore4(u[right], 0, b), vstore4(u[right + BLOCKS], 1, b);
                FOR_EACH(i, 8) FOR_EACH(j, 8) sums[i][j] += a[i] * b[j];
            }
            barrier(CLK_LOCAL_MEM_FENCE);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }

    // The lanes are added up in order, one row of the tiles at a time. Slots are those of a triangle: see covariance_tiles.py.
    global real *out = partials + (ulong)get_group_id(1) * ((FEATURES + 1) * (FEATURES + 2) / 2) * n_components + k;
    local real *all = (local real *)staged;
    FOR_EACH(i, 8) {
        FOR_EACH(j, 8) all[j * GROUP + id] = sums[i][j];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (uint j = id / TILES; j < 8 && id < TILES * N_LANES; j += N_LANES) {
            real total = 0;
            for (uint other = 0; other < N_LANES; other++) total += all[j * GROUP + other * TILES + id % TILES];
            const uint high = max(COLUMN(left, i), COLUMN(right, j)), low = min(COLUMN(left, i), COLUMN(right, j));
            const uint slot = high < FEATURES ? 1 + FEATURES + high * (high + 1) / 2 + low : (low + 1) % (FEATURES + 1);
            if (high <= FEATURES && (left != right || j <= i)) out[slot * n_components] = total;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}

<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
<%namespace file="/kernels_cl/nearest/metric.mako" import="direct_distances, define_distance"/>
${define_distance()}
// labels[set][row] = the nearest centre of the set, by direct differences; -1 for padding and for a row
// of nothing but NaN. The centres of all sets are one block of rows. A work-group takes `span` rows, and `team`
// work-items divide the centres for four of them at a time.
#define AMBIGUOUS 1  // only the rows whose known label is negative; on a CPU, its bits mark the candidate ranges
#define RUNNER_UP 2  // all rows, each without the centre of its known label

static inline int beats(real q, int label, real other_q, int other_label, uint ties_last) {
    return q < other_q || (q == other_q && (ties_last ? label > other_label : label < other_label));
}

static inline real argmin_of_lanes(vec q, ivec labels, uint ties_last, local int *label) {
    real least = q.s0;
% for lane in range(1, width):
    least = LESSER(q.s${f"{lane:x}"}, least);
% endfor
    const int${width} order = convert_int${width}(q == least ? (ties_last ? -labels : labels) : (ivec)INT_MAX);
    int first = order.s0;
% for lane in range(1, width):
    first = min(order.s${f"{lane:x}"}, first);
% endfor
    *label = ties_last ? -first : first;
    return least;
}

KERNEL void exact_argmin(global const real *restrict x, uint first_segment, uint n_rows, uint n_features,
                         global const vec *restrict centres, uint n_centres, uint ties_last, uint task,
                         uint centres_per_range, uint pitch, uint span, uint team, global const int *known,
                         global int *labels) {
    local ushort listed[${max_span}];
    local uint n_listed;
    local real minima[4][GROUP];
    local int bests[4][GROUP];
    const uint id = get_local_id(0), member = id % team, first_row = get_group_id(0) * span;
    const uint first_centre = get_group_id(1) * n_centres;
    known += (ulong)get_group_id(1) * pitch + first_row;
    labels += (ulong)get_group_id(1) * pitch + first_row;

    if (id == 0) n_listed = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint r = id; r < min(span, pitch - first_row); r += GROUP) {
        if (first_row + r >= n_rows) labels[r] = -1;
        else if (task != AMBIGUOUS || known[r] < 0) listed[${"atomic_inc(&n_listed)" if group_size > 1 else "n_listed++"}] = r;
    }
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);

    const uint count = n_listed;
    for (uint start = 0; start < count; start += GROUP / team * 4) {
        const uint place = start + id / team * 4;
% for r in range(4):
        const uint row${r} = listed[min(place + ${r}, count - 1)];
        global const real *values${r} = x + row_start(first_segment * SEGMENT + first_row + row${r}, n_features);
        const int excluded${r} = task == RUNNER_UP ? known[row${r}] : -1;
        vec least${r} = REAL_MAX;
        ivec best${r} = -1;
% endfor
        const uint end = place < count ? first_centre + n_centres : 0;
% if not gpu:
        const int4 candidates = task == AMBIGUOUS ? (int4)(known[row0], known[row1], known[row2], known[row3]) : (int4)-1;
        const int any_candidate = candidates.s0 | candidates.s1 | candidates.s2 | candidates.s3;
% endif
        for (uint v = first_centre / WIDTH + member; v * WIDTH < end; v += team) {
% if not gpu:
            int ranges = -1;
            if (task == AMBIGUOUS) {
                const uint low = (max(v * WIDTH, first_centre) - first_centre) / centres_per_range;
                const uint high = (min(v * WIDTH + WIDTH, end) - 1 - first_centre) / centres_per_range;
                ranges = ((2u << (high - low)) - 1) << low;
                if (!(any_candidate & ranges)) continue;
            }
% endif
            global const vec *columns = centres + vector_start(v, n_features);
            const ivec label = LANES + (int)(v * WIDTH - first_centre), inside = label >= 0 && label < (int)n_centres;
${direct_distances([f"values{r}[f * TILE]" for r in range(4)], ["columns[f * TILE_VECTORS]"])}\
% for r in range(4):
## A row keeps to its own candidate ranges, or rounding could make its label depend on the other three.
            ${"" if gpu else f"if (candidates.s{r} & ranges) "}{
                const ivec better = inside && label != excluded${r} && (ties_last ? q${r}_0 <= least${r} : q${r}_0 < least${r});
                least${r} = better ? q${r}_0 : least${r};
                best${r} = better ? label : best${r};
            }
% endfor
        }
% for r in range(4):
        minima[${r}][id] = argmin_of_lanes(least${r}, best${r}, ties_last, &bests[${r}][id]);
% endfor
% if group_size > 1:
        for (uint stride = team / 2; stride > 0; stride /= 2) {
            barrier(CLK_LOCAL_MEM_FENCE);
            for (uint r = 0; r < 4 && member < stride; r++)
                if (beats(minima[r][id + stride], bests[r][id + stride], minima[r][id], bests[r][id], ties_last)) {
                    minima[r][id] = minima[r][id + stride];
                    bests[r][id] = bests[r][id + stride];
                }
        }
        barrier(CLK_LOCAL_MEM_FENCE);
% endif
        for (uint r = 0; r < 4 && member == 0 && place + r < count; r++) labels[listed[place + r]] = bests[r][id];
    }
}

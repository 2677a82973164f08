<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
<% owned = range(range_size // group_size) %>\
#define RUN ${run}
#define RANGE ${range_size}
// The GPU's form of sum_by_label.cl. A work-group takes consecutive runs, four features and one RANGE of labels.
// It lays out each run in the order that sort_labels.cl found, and a work-item adds up the rows of its own
// labels. If labels are few, `n_splits` work-items split each, and write their own partial sums.
KERNEL void sum_sorted(global const vec *restrict x, global const vec *restrict weights, uint first_segment, uint pitch,
                       uint n_features, global const uint${width} *restrict positions, global const ushort *restrict ends,
                       global const real *restrict centres, uint n_centres, uint n_sets, uint runs_per_partial,
                       uint n_splits, global real *restrict partials) {
    local real4 sorted[RUN];
    local real sorted_weights[RUN];
    const uint id = get_local_id(0), split = id % n_splits, p = get_group_id(1);
    const uint n_blocks = (n_features + 3) / 4, n_runs = (pitch + RUN - 1) / RUN;
    const uint first_feature = get_group_id(0) % n_blocks * 4, set = get_group_id(0) / n_blocks % n_sets;
    const uint range = get_group_id(0) / n_blocks / n_sets, first_k = range * RANGE + id / n_splits;
    const uint4 f = min(first_feature + (uint4)(0, 1, 2, 3), (uint4)(n_features - 1));
    positions += (ulong)set * pitch / WIDTH;
% for i in owned:
    global const real *c${i} = centres + ((ulong)set * n_centres + min(first_k + ${i} * GROUP, n_centres - 1)) * n_features;
    const real4 centre${i} = (real4)(c${i}[f.s0], c${i}[f.s1], c${i}[f.s2], c${i}[f.s3]);
    real4 sum${i} = 0;
    ${"real4" if missing else "real"} weight${i} = 0;
% endfor

    for (uint run = p * runs_per_partial; run < min((p + 1) * runs_per_partial, n_runs); run++) {
        global const ushort *run_ends = ends + ((ulong)set * n_runs + run) * n_centres;
% for i in owned:
        const uint k${i} = first_k + ${i} * GROUP, end${i} = k${i} < n_centres ? run_ends[k${i}] : 0;
        const uint start${i} = k${i} < n_centres && k${i} > range * RANGE ? run_ends[k${i} - 1] : 0;
% endfor
        #pragma unroll
        for (uint batch = 0; batch < (RUN / WIDTH + GROUP - 1) / GROUP; batch++) {
            const uint wanted = run * (RUN / WIDTH) + batch * GROUP + id, v = min(wanted, pitch / WIDTH - 1);
            const uint${width} position = wanted == v && batch * GROUP + id < RUN / WIDTH ? positions[v] - range * RUN : RUN;
            global const vec *rows = x + vector_start(first_segment * SEGMENT_VECTORS + v, n_features);
            const vec ${", ".join(f"x{j} = rows[f.s{j} * TILE_VECTORS]" for j in range(4))};
            const vec w = weights[first_segment * SEGMENT_VECTORS + v];
% for lane in range(width):
            if (position.s${lane} < RUN) {
                sorted[position.s${lane}] = (real4)(${", ".join(f"x{j}.s{lane}" for j in range(4))});
                sorted_weights[position.s${lane}] = w.s${lane};
            }
% endfor
        }
        barrier(CLK_LOCAL_MEM_FENCE);
% for i in owned:
        {
            real4 sum = 0;
            ${"real4" if missing else "real"} weight = 0;
            #pragma unroll 2
            for (uint j = start${i} + split; j < end${i}; j += n_splits) {
                const real4 d = sorted[j] - centre${i};
% if missing:
                sum += d == d ? sorted_weights[j] * d : (real4)0;
                weight += d == d ? (real4)sorted_weights[j] : (real4)0;
% else:
                sum += sorted_weights[j] * d;
                weight += sorted_weights[j];
% endif
            }
            sum${i} += sum;
            weight${i} += weight;
        }
% endfor
        barrier(CLK_LOCAL_MEM_FENCE);
    }

    const uint n_columns = ${"2 * n_features" if missing else "n_features + 1"};
% for i in owned:
    if (first_k + ${i} * GROUP < n_centres) {
        global real *partial = partials + ((((ulong)p * n_splits + split) * n_sets + set) * n_centres + first_k + ${i} * GROUP) * n_columns;
% for j in range(4):
        partial[f.s${j}] = sum${i}.s${j};
% if missing:
        partial[n_features + f.s${j}] = weight${i}.s${j};
% endif
% endfor
% if not missing:
        if (first_feature == 0) partial[n_features] = weight${i};
% endif
    }
% endfor
}

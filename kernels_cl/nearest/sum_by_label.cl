<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
<% places = [(b, f"s{lane:x}") for b in range(batch) for lane in range(width)] %>\
// parts[p][set][k] = the sums of w (x - centres[set][k]) over the rows of run p that have label k, and then of w:
// once, or if n_columns has room, for each feature. Missing values are left out of both.
// Each sum has one owner, so no atomics are needed: on a GPU a work-item owns a column of a part, and on
// a CPU the whole part.
KERNEL void sum_by_label(global const vec *restrict x, global const vec *restrict weights, uint first_segment,
                         uint n_rows, uint n_features, uint n_columns, global const int${width} *restrict labels,
                         uint pitch, global const real *restrict centres, uint n_centres, uint n_sets,
                         uint rows_per_part, uint parts_per_group, global real *restrict parts) {
    const uint n_owners = ${"n_columns" if gpu else "1"}, size = n_centres * n_columns;
% if local_size:
    local real tables[${local_size}];
    const uint slot = get_local_id(0) / n_owners, first_column = get_local_id(0) % n_owners;
    const uint part = get_group_id(0) * parts_per_group + slot;
    if (slot >= parts_per_group) return;
    local real *table = tables + slot * size;
% else:
    const uint part = get_global_id(0) / n_owners, first_column = get_global_id(0) % n_owners;
    global real *table = parts + (ulong)part * size;
% endif
    const uint p = part / n_sets, set = part % n_sets;
    if ((ulong)p * rows_per_part >= n_rows) return;
    for (uint entry = first_column; entry < size; entry += n_owners) table[entry] = 0;
    centres += (ulong)set * n_centres * n_features;
    labels += (ulong)set * pitch / WIDTH;

    // Padding has weight 0, so whole vectors of rows are safe to take.
    for (uint v = p * rows_per_part / WIDTH; v * WIDTH < min((p + 1) * rows_per_part, n_rows); v += ${batch}) {
        global const vec *rows = x + vector_start(first_segment * SEGMENT_VECTORS + v, n_features);
% for b in range(batch):
        const vec weight${b} = weights[first_segment * SEGMENT_VECTORS + v + ${b}];
        const int${width} label${b} = max(labels[v + ${b}], 0);
% endfor
% if gpu:
        const uint c = first_column;
        {
% else:
        for (uint c = 0; c < n_columns; c++) {
% endif
            const uint f = c < n_features ? c : c - n_features;
% for b in range(batch):
            const vec d${b} = rows[f * TILE_VECTORS + ${b}]
                - (vec)(${", ".join(f"centres[label{b}.s{lane:x} * n_features + f]" for lane in range(width))});
            const vec term${b} = d${b} == d${b} ? weight${b} * (c < n_features ? d${b} : (vec)1) : (vec)0;
% endfor
% if gpu and not local_size:
            // All loads come first, so that they wait together. A row then builds on any before it with its label.
% for b, lane in places:
            real sum${b}${lane} = table[label${b}.${lane} * n_columns + c];
% endfor
% for number, (b, lane) in enumerate(places):
% for earlier, its_lane in places[:number]:
            if (label${b}.${lane} == label${earlier}.${its_lane}) sum${b}${lane} = sum${earlier}${its_lane};
% endfor
            table[label${b}.${lane} * n_columns + c] = sum${b}${lane} += term${b}.${lane};
% endfor
% else:
% for b, lane in places:
            table[label${b}.${lane} * n_columns + c] += term${b}.${lane};
% endfor
% endif
        }
    }
% if local_size:
    for (uint entry = first_column; entry < size; entry += n_owners) parts[(ulong)part * size + entry] = table[entry];
% endif
}

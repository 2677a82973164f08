<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
<%namespace file="/templates/screen.mako" import="*"/>
<% at = lambda m: f"((global const real4 *)terms)[{m // 4}].s{m % 4}" if gpu else f"terms[{m}]" %>\
// labels[set][row] = the centre with the least score, or -1 if rounding could have changed which that is.
// A score is a constant plus a dot product with the row; pack.cl makes those, and the bounds on their error.
// A work-item takes a vector of rows, and every `slices`th pack of ${pack} centres.
KERNEL void screen(global const vec *restrict x, uint first_segment, uint n_features,
                   global const real *restrict packs, uint n_packs, global const real *restrict bounds, uint n_bounds,
                   uint slices, global int${width} *restrict labels) {
    const uint id = get_local_id(0), n_vectors = GROUP / slices, set = get_group_id(1);
    const uint v = get_group_id(0) * n_vectors + id % n_vectors;
    global const vec *rows = x + vector_start(first_segment * SEGMENT_VECTORS + v, n_features);
${begin("", members)}\
    for (uint p = id / n_vectors; p < n_packs; p += slices) {
        global const real *terms = packs + ((ulong)set * n_packs + p) * (n_features + 1) * ${pack};
        vec ${", ".join(f"s{m} = {at(m)}" for m in range(pack))};
        #pragma unroll ${unroll}
        for (uint f = 0; f < n_features; f++) {
            const vec column = rows[f * TILE_VECTORS];
            terms += ${pack};
% for m in range(pack):
            s${m} += column * ${at(m)};
% endfor
        }
% for first in range(0, pack, members):
${follow("", [f"s{first + m}" for m in range(members)], f"(int)p * {pack} + {first}")}\
% endfor
    }
${finish("", range(members))}\
% if group_size > 1:
    local vec bests[GROUP], seconds[GROUP];
    local ivec winners[GROUP];
    bests[id] = best;
    seconds[id] = second;
    winners[id] = label;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (id >= n_vectors) return;
    for (uint i = id + n_vectors; i < GROUP; i += n_vectors)
${merge("", "bests[i]", "seconds[i]", "winners[i]")}\
% endif
    vec square = 0;
    #pragma unroll 8
    for (uint f = 0; f < n_features; f++) square += rows[f * TILE_VECTORS] * rows[f * TILE_VECTORS];
${read_bound("set")}\
    label = second - best > slope * sqrt(square) + margin ? label : (ivec)-1;  // NaN fails this too
    labels[(ulong)set * get_num_groups(0) * n_vectors + v] = convert_int${width}(label);
}

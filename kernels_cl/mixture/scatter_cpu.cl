<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
<%include file="/templates/exp.mako"/>
<%include file="/kernels_cl/mixture/responsibilities.mako"/>
<%namespace file="/kernels_cl/mixture/covariance_tile.mako" import="define_feature"/>
<%
    run = max(16, min(64, 16384 // (cov_tile.n_columns * width * real_bytes)))
    # Products are summed in blocks of 3 x 4, which fit 16 registers.
    blocks = {}
    for slot, (left, right) in cov_tile.products.items():
        key = left // 8 if cov_tile.shape == "diagonal" else (left // 3, right // 4)
        blocks.setdefault(key, []).append((slot, left, right))
    # Blocks that follow one another along their rows share a loop, which is much quicker to build.
    strips = []
    for block in blocks.values():
        if strips and block == [(slot + 4 * strips[-1][1], left, right + 4 * strips[-1][1]) for slot, left, right in strips[-1][0]]:
            strips[-1][1] += 1
        else:
            strips.append([block, 1])
%>\
// With r = weight x responsibility and d = x - centre: the sums of r, r d and r d d' for one covariance tile.
// A work-item takes one tile of one component over a run of segments, and writes it to
// partials[split][tile][slot][component]. It gathers u = sqrt(r) d for ${run} vectors of rows, skipping
// those where r is 0 throughout, and sums the products of u while they are in the cache.
KERNEL void scatter_cpu(global const vec *restrict x, uint first_segment, uint n_segments,
                        global const vec *restrict scores, uint n_scores, global const vec *restrict row_max,
                        global const vec *restrict scale, global const real *restrict centres, uint n_components,
                        global real *restrict partials) {
    const uint k = get_group_id(0) % n_components, tile_index = get_group_id(0) / n_components;
    const ulong split = get_group_id(1), n_splits = get_num_groups(1);
    const uint last = (split + 1) * n_segments / n_splits * SEGMENT_VECTORS;
${define_feature("tile_index")}\
    global const real *centre = centres + (ulong)k * ${cov_tile.n_features};
    vec totals[${cov_tile.n_slots}], u[${run}][${cov_tile.n_columns}], root[${run}];
    uint picked[${run}];
    for (uint slot = 0; slot < ${cov_tile.n_slots}; slot++) totals[slot] = 0;

    for (uint v = split * n_segments / n_splits * SEGMENT_VECTORS; v < last;) {
        uint n = 0;
        for (; n < ${run} && v < last; v++) {
            root[n] = scores[scores_start(v / SEGMENT_VECTORS, k, n_scores) / WIDTH + v % SEGMENT_VECTORS] - row_max[v];
            picked[n] = v;
            n += any(root[n] > (vec)EXP_CUTOFF);
        }
        for (uint r = 0; r < n; r++) root[r] = sqrt(exp_negative_vec(root[r]) * scale[picked[r]]);
        for (uint r = 0; r < n; r++) {
            global const vec *rows = x + vector_start(first_segment * SEGMENT_VECTORS + picked[r], ${cov_tile.n_features});
% for c in range(cov_tile.n_columns):
            u[r][${c}] = (rows[FEATURE(${c}) * TILE_VECTORS] - centre[FEATURE(${c})]) * root[r];
% endfor
        }
<%def name="sum_block(terms, count=1)">\
        #pragma unroll 1
        for (size_t j = 0; j < ${4 * count}; j += 4) {
            vec ${", ".join(f"sum{slot} = 0" for slot in terms)};
            #pragma unroll 1
            for (uint r = 0; r < n; r++) {
% for slot, term in terms.items():
                sum${slot} += ${term};
% endfor
            }
% for slot in terms:
            totals[${slot} + j] += sum${slot};
% endfor
        }
</%def>\
% if cov_tile.has_sums:
<% linear = ["root[r] * root[r]"] + [f"root[r] * u[r][{c}]" for c in range(cov_tile.height)] %>\
% for first in range(0, len(linear), 9):
${sum_block(dict(enumerate(linear[first:first + 9], first)))}\
% endfor
% endif
% for block, count in strips:
${sum_block({slot: f"u[r][{left}] * u[r][{right} + j]" for slot, left, right in block}, count)}\
% endfor
    }

    global real *out = partials + (split * ${cov_tile.count} + tile_index) * ${cov_tile.n_slots} * n_components + k;
    for (uint slot = 0; slot < ${cov_tile.n_slots}; slot++) out[slot * n_components] = sum_lanes(totals[slot]);
}

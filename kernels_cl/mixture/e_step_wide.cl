<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
<%include file="/templates/exp.mako"/>
<%include file="/kernels_cl/mixture/responsibilities.mako"/>
<%namespace file="/kernels_cl/mixture/logsumexp.mako" import="logsumexp_add"/>
<%namespace name="distance" file="/kernels_cl/mixture/mahalanobis.mako"/>
<%
    n_features, members, vecs = layout.n_features, range(layout.members), range(n_vecs)
    slices, slab = group_size // 32, 8
    feature_units = 3 * layout.members // 4
    own_columns, own_terms = range(slab // slices), range(-(-slab * feature_units // 32))
    long_rows = n_features > 128 and real == "float"
%>\
#define SLICES ${slices}
#define SLAB ${slab}
#define TERMS ${slab * feature_units}  // the real4s of a slab of a pack
// e_step.cl for diagonal covariances and many features. 32 work-items take ${n_vecs} vectors of rows each, and
// SLICES such sets share those rows and take a range of the packs each. SLAB features of both are in local memory
// while the next are fetched.
<%def name="fetch(nth, first_feature)">\
            {
                const uint f = ${first_feature};
                global const real4 *source = PACK(${nth}) + ${layout.head // 4};
% for i in own_columns:
%   for v in vecs:
                next_column${i}_${v} = rows${v}[min(f + ${i * slices} + slice, ${n_features - 1}u) * TILE_VECTORS];
%   endfor
% endfor
% for i in own_terms:
<% at = f"f * {feature_units} + {32 * i} + item" %>\
                next_terms${i} = ${at} < ${n_features * feature_units} ? source[${at}] : (real4)0;
% endfor
            }
</%def>\
KERNEL void e_step_wide(global const vec *restrict x, uint first_segment, global const real4 *restrict packs,
                        uint n_packs, uint packs_per_range, global vec *restrict scores, uint n_scores,
                        global vec *restrict maxima, global vec *restrict sums, global ivec *restrict bests) {
    local vec columns[SLAB][${n_vecs}][32];
    local real4 staged[SLICES][${32 * len(own_terms)}];
    const uint item = get_local_id(0) % 32, slice = get_local_id(0) / 32, range = get_group_id(1) * SLICES + slice;
#define PACK(nth) (packs + (ulong)min(range * packs_per_range + (nth), n_packs - 1) * ${layout.size // 4})
% for v in vecs:
    const uint v${v} = (get_group_id(0) * ${n_vecs} + ${v}) * 32 + item;
    global const vec *rows${v} = x + vector_start(first_segment * SEGMENT_VECTORS + v${v}, ${n_features});
    vec row_max${v} = -REAL_MAX, sum${v} = 0, ${", ".join(f"next_column{i}_{v}" for i in own_columns)};
    ivec best${v} = 0;
% endfor
    real4 ${", ".join(f"next_terms{i}" for i in own_terms)};
${fetch("0", "0")}\
    for (uint nth = 0; nth < packs_per_range; nth++) {
        global const real4 *pack = PACK(nth);
        const bool near = ${distance.all_near()};
        vec ${", ".join(f"q{v}_{m} = 0" for v in vecs for m in members)};
% if long_rows:
        vec ${", ".join(f"earlier{v}_{m} = 0" for v in vecs for m in members)};
% endif
        #pragma unroll 1
        for (uint next = SLAB; next < ${n_features} + SLAB; next += SLAB) {
            barrier(CLK_LOCAL_MEM_FENCE);
% for i in own_columns:
%   for v in vecs:
            columns[${i * slices} + slice][${v}][item] = next_column${i}_${v};
%   endfor
% endfor
% for i in own_terms:
            staged[slice][${32 * i} + item] = next_terms${i};
% endfor
            barrier(CLK_LOCAL_MEM_FENCE);
${fetch(f"nth + (next >= {n_features})", f"next < {n_features} ? next : 0")}\
% for near in (True, False):
            ${"if (near)" if near else "else"} {
                #pragma unroll 4
                for (uint f = 0; f < SLAB; f++) {
                    local const real4 *p = staged[slice] + f * ${feature_units};
%   for v in vecs:
${distance.add_feature(f"columns[f][{v}][item]", f"q{v}_", near)}\
%   endfor
                }
            }
% endfor
% if long_rows:
            if (next % 128 == 0) {  // runs of features are summed apart, which keeps the rounding small
%   for v in vecs:
%     for m in members:
                earlier${v}_${m} += q${v}_${m}, q${v}_${m} = 0;
%     endfor
%   endfor
            }
% endif
        }
        const uint n = range * packs_per_range + nth;
        if (n < n_packs) {
% for m in members:
%   for v in vecs:
            {
                const uint k = n * ${layout.members} + ${m};
                const vec score = ${distance.at("pack", m)} - 0.5f * LESSER(q${v}_${m}${f" + earlier{v}_{m}" if long_rows else ""}, (vec)MAX_DISTANCE);
                if (n_scores) scores[scores_start(v${v} / SEGMENT_VECTORS, k, n_scores) / WIDTH + v${v} % SEGMENT_VECTORS] = score;
${logsumexp_add("score", "k", f"row_max{v}", f"sum{v}", f"best{v}")}\
            }
%   endfor
% endfor
        }
    }
% for v in vecs:
    const ulong out${v} = range * get_num_groups(0) * ${32 * n_vecs} + v${v};
    maxima[out${v}] = row_max${v};
    sums[out${v}] = sum${v};
    bests[out${v}] = best${v};
% endfor
}

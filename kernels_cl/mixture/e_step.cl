<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
<%include file="/templates/exp.mako"/>
<%include file="/kernels_cl/mixture/responsibilities.mako"/>
<%namespace file="/kernels_cl/mixture/logsumexp.mako" import="logsumexp_add"/>
<%namespace name="distance" file="/kernels_cl/mixture/mahalanobis.mako"/>
<% unit, pack_units = ("real4", layout.size // 4) if gpu else ("real", layout.size) %>\
// The E-step: score = log(weight x density) = constant - |U'(x - mean)|^2 / 2, for every row and component.
// A pack holds the parameters of a few components, and the packs are split into ranges so that few rows fill a device.
// Work-group (s, r) takes segment s of the rows and range r of the packs. For each row it leaves the range's max, argmax
// and sum of exp(score - max), which logsumexp.cl merges. The scores themselves are stored only if n_scores > 0.
KERNEL void e_step(global const vec *restrict x, uint first_segment, global const ${unit} *restrict packs, uint n_packs,
                   uint packs_per_range, global vec *restrict scores, uint n_scores, global vec *restrict maxima,
                   global vec *restrict sums, global ivec *restrict bests) {
% if staged:
    local real4 stage[${staged * pack_units}];
% endif
    const uint segment = get_group_id(0), range = get_group_id(1);
    const uint first_pack = range * packs_per_range, last_pack = min(first_pack + packs_per_range, n_packs);
    for (uint start = 0; start < SEGMENT_VECTORS; start += GROUP) {
        const uint i = start + get_local_id(0);
        global const vec *rows = x + vector_start((first_segment + segment) * SEGMENT_VECTORS + i, ${layout.n_features});
        vec row_max = -REAL_MAX, sum = 0;
        ivec best = 0;
% if staged:
        for (uint base = first_pack; base < last_pack; base += ${staged}) {
          const uint end = min(base + ${staged}, last_pack);
          barrier(CLK_LOCAL_MEM_FENCE);
          for (uint j = get_local_id(0); j < (end - base) * ${pack_units}; j += GROUP)
              stage[j] = packs[(ulong)base * ${pack_units} + j];
          barrier(CLK_LOCAL_MEM_FENCE);
          for (uint n = base; n < end; n++) {
            local const real4 *pack = stage + (n - base) * ${pack_units};
% else:
        {
          for (uint n = first_pack; n < last_pack; n++) {
            global const ${unit} *pack = packs + (ulong)n * ${pack_units};
% endif
${distance.full() if layout.full else distance.diagonal()}\
% for m in range(layout.members):
            {
                const int k = n * ${layout.members} + ${m};
                const vec score = ${distance.at("pack", m)} - 0.5f * LESSER(q${m}, (vec)MAX_DISTANCE);
                if (n_scores) scores[scores_start(segment, k, n_scores) / WIDTH + i] = score;
${logsumexp_add("score", "k", "row_max", "sum", "best")}\
            }
% endfor
          }
        }
        const ulong out = ((ulong)range * get_num_groups(0) + segment) * SEGMENT_VECTORS + i;
        maxima[out] = row_max;
        sums[out] = sum;
        bests[out] = best;
    }
}

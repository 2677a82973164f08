<%include file="/templates/real.mako"/>
<%include file="/templates/tile/layout.mako"/>
<%namespace file="/templates/tile/packed.mako" name="packed"/>
${packed.define_blocks(columns)}
// Scaled so that few values are subnormal in fp16. The padding is 0.
static inline float scaled(global const float *profiles, uint gene, uint s, uint n_genes, uint pitch) {
    return gene < n_genes && s < pitch ? profiles[(ulong)gene * pitch + s] * ${scale} : 0;
}
#define VALUE(gene, s) scaled(profiles, gene, s, n_genes, pitch)

// Packs a panel's profiles as fp16, as the ${"rows" if as_rows else "terms"} of filter_pairs.cl. A work-group is one subgroup, and takes one step of
// one block.
KERNEL void pack_profiles(global const float *restrict profiles, uint n_genes, uint pitch, uint n_steps,
                          global ${"RowFragment" if as_rows else "TermRun"} *restrict fragments) {
    const uint block = get_group_id(0), own_step = get_group_id(1);
% if as_rows:
<%packed:pack_rows to="fragments" block="(ulong)block * n_steps + own_step" n_steps="1">\
                const uint first = 4 * (block * BLOCK_VECTORS + STRIP_VECTOR(strip)), s = own_step * DEPTH + f;
                value = (vec)(VALUE(first, s), VALUE(first + 1, s), VALUE(first + 2, s), VALUE(first + 3, s));
</%packed:pack_rows>\
% else:
<%packed:pack_terms to="fragments" block="block" n_steps="n_steps" step="own_step">\
            value = VALUE(block * BLOCK_COLUMNS + column, f);
</%packed:pack_terms>\
% endif
}

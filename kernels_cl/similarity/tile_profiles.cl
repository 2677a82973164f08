<%include file="/templates/real.mako"/>
<%include file="/templates/each.mako"/>
// Copies profiles into tiles of `tile` genes, each stored sample after sample, as their GEMM reads them. Zeros pad the
// genes to n_padded, and the samples to `depth`.
KERNEL void tile_profiles(global const real *restrict profiles, uint n_genes, uint pitch, uint n_padded, uint tile,
                          uint depth, global real *restrict tiles) {
    const uint first = get_group_id(1) * ${span}, end = min(first + ${span}, depth);
    EACH(gene, n_padded) {
        global real *to = tiles + (ulong)(gene / tile) * depth * tile + gene % tile;
        for (uint s = first; s < end; s++) to[(ulong)s * tile] = gene < n_genes && s < pitch ? profiles[(ulong)gene * pitch + s] : 0;
    }
}

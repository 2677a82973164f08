<%include file="/templates/real.mako"/>
<%namespace file="/kernels_cl/similarity/deviations.mako" name="shared"/>
${shared.define_deviations()}
// A gene's profile: its deviations, scaled to length 1. The dot product of two profiles is the genes' correlation, unless
// one has gaps. The profile of a gene without a score is NaN. A work-item takes one gene.
KERNEL void standardise(${shared.centred_parameters("own")},
                        global const uchar *restrict states, uint n_genes, uint n_samples, uint n_vectors,
                        global vec *restrict profiles) {
    const uint index = get_global_id(0);
    if (index >= n_genes) return;
    profiles += (ulong)index * n_vectors;
    if (states[index] != ${int(GeneState.SCORED)}) {
        for (uint i = 0; i < n_vectors; i++) profiles[i] = NAN;
        return;
    }
    const Gene gene = ${shared.gene_of("own", "index")};
    Gene complete = gene;
    complete.n_gaps = 0;
    const Scale scale = scale_of(gene, complete, n_samples - gene.n_gaps, n_vectors);
<%shared:sum_in_runs n_sums="1">\
            const vec found = deviations(gene, complete, scale, i);
            sums[0] += found * found;
</%shared:sum_in_runs>\
    const real length = sqrt(sum_lanes(totals[0]));
    for (uint i = 0; i < n_vectors; i++) profiles[i] = deviations(gene, complete, scale, i) / length;
}

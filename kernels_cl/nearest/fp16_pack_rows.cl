<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
<%include file="/templates/tile/layout.mako"/>
<%include file="/kernels_cl/nearest/fp16_filter.mako"/>
<%namespace file="/templates/tile/packed.mako" name="packed"/>
${packed.define_blocks(columns)}
// Packs the rows x' for fp16_filter.cl. sizes[0][row] = |x'|^2, and sizes[1][row] = |x - x'|^2.
KERNEL void fp16_pack_rows(global const vec *restrict x, uint first_segment, uint n_features,
                           global const float *restrict origin, float scale, uint n_steps,
                           global RowFragment *restrict fragments, global vec *restrict sizes) {
    DECLARE_EXCHANGE
    const uint block = get_global_id(0) / SUBGROUP, n_vectors = get_global_size(0) / SUBGROUP * BLOCK_VECTORS;
    global const vec *rows = x + vector_start(first_segment * SEGMENT_VECTORS + block * BLOCK_VECTORS, n_features);
    vec squares[STRIPS] = {0}, errors[STRIPS] = {0};
<%packed:pack_rows to="fragments" block="block" n_steps="n_steps">\
                const uint g = min(f, n_features - 1);
                const vec offset = (rows[g * TILE_VECTORS + STRIP_VECTOR(strip)] - origin[g]) * (f < n_features ? scale : 0);
                value = HIGH(offset, 4);
                squares[strip] += value * value;
                errors[strip] += (offset - value) * (offset - value);
</%packed:pack_rows>\
    UNROLL_PRODUCTS
    for (uint strip = 0; strip < STRIPS; strip++) {
        FOR_PARTNERS(bit, DEPTH_LANES) {
            squares[strip] += from_partner(squares[strip], bit);
            errors[strip] += from_partner(errors[strip], bit);
        }
        const uint v = block * BLOCK_VECTORS + STRIP_VECTOR(strip);
        if (PARTNER == 0) sizes[v] = squares[strip], sizes[n_vectors + v] = errors[strip];
    }
}

<%include file="/templates/real.mako"/>
<%include file="/templates/tile/layout.mako"/>
<%namespace file="/templates/tile/packed.mako" name="packed"/>
${packed.define_blocks(columns)}
#define LEAF (4 * BLOCK_VECTORS)

// Feature f of a leaf's row j, centred, scaled and rounded to 11 bits. Clamping only shortens distances.
static inline float scaled(global const float *leaf, uint j, uint f, uint n_features, global const float *origin, float scale) {
    const uint g = min(f, n_features - 1);
    return f < n_features ? HIGH(clamp((leaf[g * LEAF + j] - origin[g]) * scale, -60000.0f, 60000.0f), ) : 0;
}
#define VALUE(j, f) scaled(leaves, j, f, n_features, origin, scale)

// Packs a leaf of ${"queries x'" if of_queries else "rows, as -c',"} for filter_leaves.cl. half_squares has half of each one's squared length, and infinity for padding.
KERNEL void pack_leaves(global const float *restrict leaves, global const int *restrict indices, uint n_features,
                        global const float *restrict origin, float scale, uint n_steps,
                        global ${"RowFragment" if of_queries else "TermRun"} *restrict fragments, global float *restrict half_squares) {
    const uint leaf = get_group_id(0);
    leaves += (ulong)leaf * n_features * LEAF;
    for (uint j = LANE; j < LEAF; j += SUBGROUP) {
        float square = 0;
        for (uint f = 0; f < n_features; f++) square += VALUE(j, f) * VALUE(j, f);
        half_squares[leaf * LEAF + j] = indices[leaf * LEAF + j] < 0 ? INFINITY : square / 2;
    }
% if of_queries:
<%packed:pack_rows to="fragments" block="leaf" n_steps="n_steps">\
                const uint first = 4 * STRIP_VECTOR(strip);
                value = (vec)(VALUE(first, f), VALUE(first + 1, f), VALUE(first + 2, f), VALUE(first + 3, f));
</%packed:pack_rows>\
% else:
    for (uint block = 0; block < LEAF / BLOCK_COLUMNS; block++)
        for (uint step = 0; step < n_steps; step++)
<%packed:pack_terms to="fragments" block="leaf * (LEAF / BLOCK_COLUMNS) + block" n_steps="n_steps" step="step">\
            value = -VALUE(block * BLOCK_COLUMNS + column, f);
</%packed:pack_terms>\
% endif
}

<%include file="/templates/real.mako"/>
<%include file="/templates/tile/layout.mako"/>
<%include file="/kernels_cl/nearest/fp16_filter.mako"/>
<%namespace file="/templates/tile/packed.mako" name="packed"/>
${packed.define_blocks(columns)}
#define TEAM (GROUP / COLUMNS)
#define ROUNDED(value) HIGH(clamp(value, -FP16_LIMIT, FP16_LIMIT), )

// A work-group takes COLUMNS centres of a set. It writes their constants |c'|^2 / 2, raises the set's two `bounds`, which
// start at 0, and makes a copy, padded to `depth` features, that fp16_recheck.cl can read in vectors. The TILES groups of a
// block of centres also share out the steps of its terms -c'.
KERNEL void fp16_pack_centres(global const float *restrict centres, uint n_centres, uint n_features,
                              global const float *restrict origin, float scale, uint depth, global TermRun *restrict terms,
                              global float *restrict constants, global uint *restrict bounds, global float *restrict padded) {
    local float2 partials[GROUP];
    const uint id = get_local_id(0), set = get_group_id(1), n_padded = get_num_groups(0) * COLUMNS;
    const uint tile = get_group_id(0), k = tile * COLUMNS + id / TEAM;
    centres += (ulong)set * n_centres * n_features;

    float square = 0, lost = 0, error = 0;
    for (uint f = id % TEAM; f < depth; f += TEAM) {
        const float value = f < n_features ? centres[(ulong)min(k, n_centres - 1) * n_features + f] : 0;
        const float offset = f < n_features ? (value - origin[f]) * scale : 0, rounded = ROUNDED(offset);
        const float added = rounded * rounded - lost, sum = square + added;  // Kahan's summation
        lost = (sum - square) - added;
        square = sum;
        error += (offset - rounded) * (offset - rounded);
        padded[((ulong)set * n_padded + k) * depth + f] = value;
    }
    partials[id] = (float2)(square, error);
    for (uint stride = TEAM / 2; stride > 0; stride /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (id % TEAM < stride) partials[id] += partials[id + stride];
    }
    if (id % TEAM == 0) {
        constants[(ulong)set * n_padded + k] = k < n_centres ? partials[id].s0 / 2 : INFINITY;
        // Positive floats are in the order of their bits.
        atomic_max(bounds + 2 * set, as_uint(partials[id].s0));
        atomic_max(bounds + 2 * set + 1, as_uint(partials[id].s1));
    }

    const uint block = tile / TILES, n_steps = depth / DEPTH;
    for (uint step = (tile % TILES * GROUP + id) / SUBGROUP; step < n_steps; step += TILES * GROUP / SUBGROUP)
<%packed:pack_terms to="terms" block="set * (n_padded / BLOCK_COLUMNS) + block" n_steps="n_steps" step="step">\
            const ulong centre = min(block * BLOCK_COLUMNS + column, n_centres - 1);
            value = f < n_features ? -ROUNDED((centres[centre * n_features + f] - origin[f]) * scale) : 0;
</%packed:pack_terms>\
}

<%include file="/templates/real.mako"/>
<%include file="/templates/tile/layout.mako"/>
<%namespace file="/templates/tile/packed.mako" name="packed"/>
% if given == "double":
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
% endif
${packed.define_blocks(columns)}
#define BLOCK ${"(4 * BLOCK_VECTORS)" if side == "seeds" else "BLOCK_COLUMNS"}
#define VALUE(k, f) scaled(rows, min((uint)(k), n - 1), f, n_features, tile_rows, origin, scale)

// Clamping only shortens distances.
static inline float scaled(global const ${given} *rows, uint k, uint f, uint n_features, uint tile,
                           global const ${given} *origin, ${given} scale) {
    const uint g = min(f, n_features - 1);
    const ${given} value = (rows[((ulong)(k / tile) * n_features + g) * tile + k % tile] - origin[g]) * scale;
    return f < n_features ? clamp(value, (${given})-60000, (${given})60000) : 0;
}

// Centres, scales and packs the ${side} of fp16_prefilter.cl, a block for each subgroup. norms = norm_scale |row|^2.
// The rows come in tiles of `tile_rows`, and copies of the last pad the output.
KERNEL void prefilter_pack(global const ${given} *restrict rows, uint n, uint n_padded, uint n_features, uint tile_rows,
                      global const ${given} *restrict origin, ${given} scale, float norm_scale,
                      global ${"RowFragment" if side == "seeds" else "TermRun"} *restrict fragments, global float *restrict norms) {
    const uint block = get_global_id(0) / SUBGROUP, first = block * BLOCK, n_steps = (n_features + DEPTH - 1) / DEPTH;
    if (first >= n_padded) return;
    for (uint k = first + LANE; k < first + BLOCK; k += SUBGROUP) {
        float square = 0;
        for (uint f = 0; f < n_features; f++) {
            const float value = VALUE(k, f);
            square += value * value;
        }
        norms[k] = norm_scale * square;
    }
% if side == "seeds":
<%packed:pack_rows to="fragments" block="block" n_steps="n_steps">\
                const uint k = first + 4 * STRIP_VECTOR(strip);
                value = (vec)(VALUE(k, f), VALUE(k + 1, f), VALUE(k + 2, f), VALUE(k + 3, f));
</%packed:pack_rows>\
% else:
    for (uint step = 0; step < n_steps; step++)
<%packed:pack_terms to="fragments" block="block" n_steps="n_steps" step="step">\
            value = VALUE(first + column, f);
</%packed:pack_terms>\
% endif
}

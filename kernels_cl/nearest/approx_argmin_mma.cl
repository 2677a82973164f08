<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
<%include file="/templates/mma.mako"/>
<%namespace file="/kernels_cl/nearest/approx_argmin.mako" import="*"/>
<%namespace file="/templates/mma/rows.mako" import="add_blocks, column, shuffle_xor4"/>
<% four, size = {"vector": "real4", "whole": "ireal4"}, panel // 8 %>\
#define TILES 2
#define NEAR min(8 * b + t, n_features - 1)
#define FAR min(8 * b + t + 4, n_features - 1)
// The approximate argmin on tensor cores, for Euclidean distance in double precision, or with too many features for
// approx_argmin_fp16.cl. A warp takes 32 rows, and ${panel} centres at a time.
KERNEL void approx_argmin_mma(${parameters("int4")}) {
    DECLARE_EXCHANGE
    const uint lane = get_local_id(0) % 32, t = lane % 4, set = get_group_id(1), n_blocks = (n_features + 7) / 8;
    global const real *rows = (global const real *)x + row_start(first_segment * SEGMENT + get_global_id(0) - t, n_features);
    global const real2 *terms = (global const real2 *)panels + (ulong)set * n_panels * ${panel // 2} * (8 * n_blocks + 1) + lane;
${begin("", 4, **four)}\
    for (int p = 0; p < (int)n_panels; p++) {
        real4 z[${size}][TILES];
        #pragma unroll
        for (uint j = 0; j < ${size}; j++) z[j][0] = z[j][1] = (terms - lane)[4 * j + t].s0101;
        terms += ${panel // 2};
${add_blocks("n_blocks", size, "NEAR", "FAR", "(real2)(origin[NEAR], origin[FAR])")}\
% for j in range(0, size, 2):
${track("", [capture(column, f"z[{j + i}]", e) for i in range(2) for e in range(2)], f"p * {panel} + {8 * j} + 2 * (int)t", **four)}\
% endfor
    }
${finish("", [0, 1, 8, 9], **four)}\
    real4 square = 0;
    #pragma unroll 4
    for (uint f = t; f < n_features; f += 4) {
        const real4 d = *(global const real4 *)(rows + (ulong)f * TILE) - origin[f];
        square += d * d;
    }
    #pragma unroll 1
    for (uint bit = 1; bit <= 2; bit *= 2) {
        const real4 number = convert_real4(label);
        square += ${shuffle_xor4("square", "bit")};
${merge("", capture(shuffle_xor4, "best", "bit"), capture(shuffle_xor4, "second", "bit"), f"convert_ireal4({capture(shuffle_xor4, 'number', 'bit')})", **four)}\
    }
${read_bound()}\
${mark_ambiguous("", "sqrt(square)", "square", **four)}\
    if (t == 0) labels[((ulong)set * get_global_size(0) + get_global_id(0)) / 4] = convert_int4(label);
}

<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
// labels[row] = the first centre at the least Euclidean distance. Differences are taken before squaring, so
// this holds far from the origin. Centres come in packs of ${pack}: centres[pack][feature][member].
KERNEL void nearest(global const vec *restrict x, uint first_segment, uint n_features,
                    global const real4 *restrict centres, uint n_packs, global int *restrict labels) {
    for (uint i = get_local_id(0); i < SEGMENT_VECTORS; i += GROUP) {
        const uint v = get_group_id(0) * SEGMENT_VECTORS + i;
        global const vec *rows = x + vector_start(first_segment * SEGMENT_VECTORS + v, n_features);
        global const real *centre = (global const real *)centres;
        vec least = REAL_MAX;
        ivec label = 0;
        for (int p = 0; p < (int)n_packs; p++) {
            vec ${", ".join(f"q{m} = 0" for m in range(pack))};
            #pragma unroll 4
            for (uint f = 0; f < n_features; f++, centre += ${pack}) {
                const vec column = rows[f * TILE_VECTORS];
% for m in range(pack):
<% value = f"((global const real4 *)centre)[{m // 4}].s{m % 4}" if gpu else f"centre[{m}]" %>\
                const vec d${m} = column - ${value};
                q${m} += d${m} * d${m};
% endfor
            }
% for m in range(pack):
            label = q${m} < least ? (ivec)(p * ${pack} + ${m}) : label;
            least = q${m} < least ? q${m} : least;
% endfor
        }
        store_vec(convert_int${width}(label), v, labels);
    }
}

<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
<%namespace file="/templates/screen.mako" import="*"/>
// The screen of a CPU: a work-item takes a vector of rows, and ${pack} centres at a time.
KERNEL void screen_cpu(${parameters(f"int{width}")}) {
    const uint v = get_global_id(0), set = get_group_id(1);
    global const vec *rows = x + vector_start(first_segment * SEGMENT_VECTORS + v, n_features);
    global const real *terms = packs + (ulong)set * n_packs * (n_features + 1) * ${pack};
${begin("", members)}\
    for (int p = 0; p < (int)n_packs; p++) {
        vec ${", ".join(f"s{m} = terms[{m}]" for m in range(pack))};
        terms += ${pack};
        #pragma unroll 4
        for (uint f = 0; f < n_features; f++, terms += ${pack}) {
            const vec column = rows[f * TILE_VECTORS];
% for m in range(pack):
            s${m} += column * terms[${m}];
% endfor
        }
% for first in range(0, pack, members):
${follow("", [f"s{first + m}" for m in range(members)], f"p * {pack} + {first}")}\
% endfor
    }
${finish("", range(members))}\
${conclude("rows[f * TILE_VECTORS]", "n_features", "get_global_size(0)", 4)}\
}

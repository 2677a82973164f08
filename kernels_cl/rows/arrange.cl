<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
% if source == "double":
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
% endif
% if shifted:
// A value less its column's origin, which is `held` + `rest`. Nothing is rounded before the subtraction.
static inline real less_origin(${source} given, ${source} held, real rest) {
% if source == "double":
    return (real)(given - held);
% else:
    return (given < held ? -(real)((ulong)held - (ulong)given) : (real)((ulong)given - (ulong)held)) - rest;
% endif
}
#define AS_REAL(given, f) less_origin(given, origin[f], rest_of_origin[f])
% else:
#define AS_REAL(given, f) (real)(given)
% endif
// Copies n_rows strided rows into a block (see rows.mako), from its row `start` on. Each gets weight 1, and rows of
// zeros pad them to n_written. The values are checked on the way:
//   flags[0] = the first row with a NaN that is not allowed, or a value beyond `limit`, which is stored as the limit
//   flags[1] = whether a value is beyond `exact`
//   flags[2] = whether a value is NaN
//   flags[3] = whether a value is under `least`; zero counts only if `zero_is_tiny`. A denormal shows only in its bits.
<% nonzero = {"float": "as_uint(given) << 1", "double": "as_ulong(given) << 1"}.get(source, "given") %>\
KERNEL void arrange(global const ${source} *source, long offset, long row_step, long column_step,
                    uint start, uint n_rows, uint n_written, uint n_features, uint columns_per_group, real limit,
                    real exact, real least, uint zero_is_tiny, uint allow_nan, global real *x, global real *weights,
                    global uint *flags${f", global const {source} *origin, global const real *rest_of_origin" if shifted else ""}) {
    const uint first = get_group_id(1) * columns_per_group, last = min(first + columns_per_group, n_features);
    const uint end = min((uint)(get_group_id(0) + 1) * SEGMENT, n_written);
    int any_large = 0, any_missing = 0, any_tiny = 0;
    for (uint row = get_group_id(0) * SEGMENT + get_local_id(0); row < end; row += GROUP) {
        global real *target = x + row_start(start + row, n_features);
% if not gpu:
        // A whole vector of rows, unless it has a value that needs a closer look.
        if ((start + row) % WIDTH == 0 && row + WIDTH <= min(end, n_rows)) {
            const real most = limit < exact ? limit : exact;
            ivec usual = -1;
            for (uint f = first; f < last; f++) {
                global const ${source} *from = source + offset + row * row_step + f * column_step;
<% strided = "(vec)(%s)" % ", ".join(f"AS_REAL(from[{lane} * row_step], f)" for lane in range(width)) %>\
                const vec values = ${f"row_step == 1 ? load_vec(0, from) : {strided}" if source == real and not shifted else strided};
                const vec sizes = GREATER(values, -values);
                usual &= (sizes <= most) & (sizes >= least);
                *(global vec *)(target + (ulong)f * TILE) = values;
            }
            if (${" & ".join(f"usual.s{lane:x}" for lane in range(width))}) {  // all() is slower on PoCL
                if (first == 0) *(global vec *)(weights + start + row) = 1;
                row += WIDTH - 1;
                continue;
            }
        }
% endif
        int bad = 0, missing = 0;
        for (uint f = first; f < last; f++) {
            const ${source} given = row < n_rows ? source[offset + row * row_step + f * column_step] : 0;
            const real value = row < n_rows ? AS_REAL(given, f) : 0;
            if (least > 0 && value < least && value > -least) any_tiny |= row < n_rows && (zero_is_tiny || ${nonzero} != 0);
            bad |= value > limit || value < -limit;
            missing |= value != value;
            any_large |= value > exact || value < -exact;
            target[(ulong)f * TILE] = value > limit ? limit : value < -limit ? -limit : value;
        }
        if (first == 0) weights[start + row] = row < n_rows;
        if (bad || (missing && !allow_nan)) atomic_min(flags, start + row);
        any_missing |= missing;
    }
    if (any_large) atomic_or(flags + 1, 1);
    if (any_missing) atomic_or(flags + 2, 1);
    if (any_tiny) atomic_or(flags + 3, 1);
}

<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
<%include file="/kernels_cl/decoding/columns.mako"/>
<%include file="/kernels_cl/decoding/curve.mako"/>
<% sum_type = "double" if doubles else "float" %>\
% if doubles:
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
% endif
// Compensation: columns[c] = the sum of weights[t] channels[sources[t]] over the terms t from starts[c] to starts[c + 1],
// transformed by curves[c]. A dim dye is the difference of bright detectors, so the sum is in double if there is any.
// A detector's missing value spreads to every dye of its event. Those sums become `gap`.
KERNEL void unmix(global const real *restrict channels, uint n_events, uint n_columns, global const uint *restrict starts,
                  global const uint *restrict sources, global const ${sum_type} *restrict weights, real gap,
                  global const real2 *restrict curves, global const uint *restrict curve_tables,
                  global const real *restrict tables, uint pitch, global real *restrict columns) {
    FOR_OWN_VECTORS(first) {
        for (uint c = 0; c < n_columns; c++) {
            ${sum_type}${width} sum = 0;
            for (uint t = starts[c]; t < starts[c + 1]; t++)
                sum += weights[t] * convert_${sum_type}${width}(COLUMN_AT(channels, sources[t], first));
            vec x = convert_${real}${width}(sum);
            if (starts[c + 1] - starts[c] > 1) x = x == x ? x : (vec)gap;
            COLUMN_AT(columns, c, first) = transformed(x, curves[c], curve_tables[c], tables);
        }
    }
}

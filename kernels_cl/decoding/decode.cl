<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
<%include file="/kernels_cl/decoding/columns.mako"/>
<%include file="/kernels_cl/decoding/curve.mako"/>
<%
    def each_lane(value):
        return "(vec)(" + ", ".join(value.format(f"word{number}(from + at[{lane}])") for lane in range(width)) + ")"
%>\
% if any(datatype == "D" for datatype, _ in formats):
%   if doubles:
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define from_double(word) (real)as_double(word)
%   else:
static inline real from_double(ulong word) {
    const int exponent = word >> 52 & 0x7ff;
    const ulong fraction = word & 0xffffffffffffful;
    const real size = exponent == 0x7ff ? (fraction ? NAN : INFINITY) : ldexp((real)(fraction | 1ul << 52), exponent - 1075);
    return word >> 63 ? -size : size;
}
%   endif
% endif
% for number, (_, significance) in enumerate(formats):
<% word = "uint" if len(significance) <= 4 else "ulong" %>\
static inline ${word} word${number}(global const uchar *bytes) {
    return ${" | ".join(f"({word})bytes[{byte}] << {8 * place}" for byte, place in enumerate(significance))};
}
% endfor

// columns[c] = a channel's linear values, transformed by curves[c], from events as an FCS file stores them.
// fields[c] = (its first byte in an event, its place in `formats`, an integer's bits, the table of an integer's linear
// values). A format is a datatype, and the significance of each byte. Without a table, the value is divided by gains[c].
KERNEL void decode(global const uchar *restrict stored, uint n_events, uint event_bytes, uint n_columns,
                   global const uint4 *restrict fields, global const real *restrict gains,
                   global const real2 *restrict curves, global const uint *restrict curve_tables,
                   global const real *restrict tables, uint pitch, global real *restrict columns) {
    FOR_OWN_VECTORS(first) {
        uint at[WIDTH];  // the last event fills a vector that has room for more
        #pragma unroll
        for (uint lane = 0; lane < WIDTH; lane++) at[lane] = min(lane, n_events - 1 - first) * event_bytes;
        for (uint c = 0; c < n_columns; c++) {
            const uint4 field = fields[c];
            global const uchar *from = stored + (ulong)first * event_bytes + field.s0;
            vec x = NAN;  // a marker that the file lacks has no format
% for number, (datatype, significance) in enumerate(formats):
            if (field.s1 == ${number}) {
%   if datatype == "I":
                const ${"uint mask = UINT_MAX >> (32" if len(significance) <= 4 else "ulong mask = ULONG_MAX >> (64"} - field.s2);
                if (field.s3 == NO_TABLE) x = ${each_lane("(real)({} & mask)")};
                else x = ${each_lane("tables[field.s3 + ({} & mask)]")};
%   else:
                x = ${each_lane("(real)as_float({})" if datatype == "F" else "from_double({})")};
%   endif
            }
% endfor
            if (gains[c] != 1) x /= gains[c];
% if real == "double" and all(datatype == "F" for datatype, _ in formats):
            x = convert_double${width}(convert_float${width}(x));  // as the host holds such a file's values
% endif
            COLUMN_AT(columns, c, first) = transformed(x, curves[c], curve_tables[c], tables);
        }
    }
}

## Every kernel starts with this. `real` is the precision; a `vec` holds one column of WIDTH rows.
<% integer = "int" if real == "float" else "long" %>\
% if real == "double":
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
% endif
typedef ${real} real;
typedef ${real}2 real2;
typedef ${real}4 real4;
typedef ${real}${width} vec;
typedef ${integer} ireal;  // the integer of the same size
typedef ${integer}4 ireal4;
typedef ${integer}${width} ivec;  // what comparing two vecs gives
#define as_vec as_${real}${width}
#define as_ivec as_${integer}${width}
#define convert_real4 convert_${real}4
#define convert_ireal4 convert_${integer}4
#define load_vec vload${width}
#define store_vec vstore${width}
#define REAL_MAX ${"FLT_MAX" if real == "float" else "DBL_MAX"}
#define REAL_MIN ${"FLT_MIN" if real == "float" else "DBL_MIN"}
#define REAL_EPSILON ${"FLT_EPSILON" if real == "float" else "DBL_EPSILON"}
// b if a is NaN. A CPU runtime's fmin may work lane by lane.
#define LESSER(a, b) ${"fmin(a, b)" if gpu else "((a) < (b) ? (a) : (b))"}
#define GREATER(a, b) ${"fmax(a, b)" if gpu else "((a) > (b) ? (a) : (b))"}
#define WIDTH ${width}
#define LANES ((ivec)(${", ".join(map(str, range(width)))}))
#define GROUP ${group_size}
#define KERNEL kernel __attribute__((reqd_work_group_size(GROUP, 1, 1)))

static inline real sum_lanes(vec v) {
    return ${" + ".join(f"v.s{lane:x}" for lane in range(width))};
}

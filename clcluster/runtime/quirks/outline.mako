## Wraps a rendered kernel, whose work-group is one work-item, so that its body is a function that is not inlined:
##
##     static noinline void NAME_body(PARAMETERS, size_t get_group_id_0, ...) { BODY }
##     kernel void NAME(PARAMETERS) { NAME_body(ARGUMENTS, get_group_id(0), ...); }
##
## The source is included unchanged, and macros turn its `KERNEL void NAME(...)` into the first line.
## PoCL would inline a function that reaches a barrier or calls get_group_id and the like, so the kernel makes those
## `queries` and passes the answers on. A helper function cannot see them: one that needs them takes them as arguments.
<%
    answers = [(query, axis) for query in queries for axis in (0, 1)]
    extra_parameters = "".join(f", size_t {query}_{axis}" for query, axis in answers)
    extra_arguments = "".join(f", {query}({axis})" for query, axis in answers)
%>\
// A lone work-item waits for nobody and shares nothing.
#define barrier(flags)
#define local
#define get_local_id(axis) ((size_t)0)
% for query in queries:
#define ${query}(axis) ((axis) ? ${query}_1 : ${query}_0)
% endfor
#define kernel static
#define reqd_work_group_size(x, y, z) noinline
#define ${entry}(${arguments}) ${entry}_body(${arguments}${extra_parameters})
${source}
% for macro in (*queries, "kernel", "reqd_work_group_size", entry):
#undef ${macro}
% endfor
KERNEL void ${entry}(${parameters}) {
    ${entry}_body(${arguments}${extra_arguments});
}

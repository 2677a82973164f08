<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
<%namespace file="/templates/reduce.mako" import="group_sum"/>
// parts[segment] = the weight of the rows whose two nearest units are not neighbours, and that of all labelled rows.
KERNEL void topographic_error(global const real *weights, uint first_segment, global const int *labels,
                              global const int *runners_up, global const int *neighbours, uint n_neighbours,
                              global real *parts) {
    local real sums[GROUP];
    real torn = 0, weight = 0;
    for (uint row = get_group_id(0) * SEGMENT + get_local_id(0); row < (get_group_id(0) + 1) * SEGMENT; row += GROUP) {
        if (labels[row] < 0) continue;
        int near = runners_up[row] < 0;  // a map of one unit
        for (uint i = 0; i < n_neighbours; i++) near |= neighbours[(ulong)labels[row] * n_neighbours + i] == runners_up[row];
        const real w = weights[first_segment * SEGMENT + row];
        torn += near ? 0 : w;
        weight += w;
    }
% for number, name in enumerate(["torn", "weight"]):
${group_sum("sums", name)}
    if (get_local_id(0) == 0) parts[2 * get_group_id(0) + ${number}] = sums[0];
% endfor
}

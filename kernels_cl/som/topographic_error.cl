<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
<%namespace file="/templates/reduce.mako" import="group_sum"/>
// partials[segment] = the weight of the rows whose BMU and second BMU are not neighbours, and that of all labelled rows.
KERNEL void topographic_error(global const real *weights, uint first_segment, global const int *bmus,
                              global const int *second_bmus, global const int *neighbours, uint n_neighbours,
                              global real *partials) {
    local real sums[GROUP];
    real error_weight = 0, weight = 0;
    for (uint row = get_group_id(0) * SEGMENT + get_local_id(0); row < (get_group_id(0) + 1) * SEGMENT; row += GROUP) {
        if (bmus[row] < 0) continue;
        int near = second_bmus[row] < 0;  // a map of one unit
        for (uint i = 0; i < n_neighbours; i++) near |= neighbours[(ulong)bmus[row] * n_neighbours + i] == second_bmus[row];
        const real w = weights[first_segment * SEGMENT + row];
        error_weight += near ? 0 : w;
        weight += w;
    }
% for number, name in enumerate(["error_weight", "weight"]):
${group_sum("sums", name)}
    if (get_local_id(0) == 0) partials[2 * get_group_id(0) + ${number}] = sums[0];
% endfor
}

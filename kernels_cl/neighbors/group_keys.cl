<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
<%include file="/templates/each.mako"/>
<%include file="/kernels_cl/neighbors/distance.mako"/>
// radii[row] = the distance to the centre of the row's group, counts[group] = its rows, and extents[group] = at least
// their largest radius. The keys order the rows by group, and then by the leading bits of the radius. Both rely on
// positive floats being in the order of their bits.
KERNEL void group_keys(global const real *restrict x, uint first_row, uint n_rows, uint n_features,
                       global const int *restrict labels, global const real *restrict centres,
                       global real *restrict radii, global real *restrict keys, global uint *restrict counts,
                       global uint *restrict extents) {
    EACH(i, n_rows) {
        const uint group = labels[i];
        global const real *row = x + row_start(first_row + i, n_features), *centre = centres + (ulong)group * n_features;
        real sum = 0;
        for (uint f = 0; f < n_features; f++) {
            const real d = row[f * TILE] - centre[f];
            sum += TERM(d);
        }
        radii[first_row + i] = ROOT(sum);
        keys[first_row + i] = as_float(as_uint(FLT_MIN) + (group << 16) + (as_uint((float)sum) >> 15));
        atomic_inc(counts + group);
        atomic_max(extents + group, max(as_uint((float)ROOT(sum) * (1 + 2 * FLT_EPSILON)), as_uint(FLT_MIN)));
    }
}

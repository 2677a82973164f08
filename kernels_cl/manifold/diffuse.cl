<%include file="/templates/real.mako"/>
<%include file="/templates/each.mako"/>
#define COMPONENTS ${n_components}
// One step of a random walk: each point keeps the share `kept` of its own place, and takes the rest from the weighted mean
// of its neighbours among the `others`. `shares` are those of accumulate_weights.cl.
// With `momentum`, `points` holds the step before the last, and a point moves on away from there.
KERNEL void diffuse(global const uint *restrict starts, global const int *restrict columns, global const float *restrict shares,
                    uint n_rows, global const float *restrict others, uint other_pitch, float kept, float momentum,
                    uint pitch, global float *restrict points) {
    EACH(row, n_rows) {
        float mean[COMPONENTS] = {0}, before = 0;
        for (uint edge = starts[row]; edge < starts[row + 1]; before = shares[edge++])
            for (uint c = 0; c < COMPONENTS; c++) mean[c] += (shares[edge] - before) * others[(ulong)c * other_pitch + columns[edge]];
        for (ulong c = 0; c < COMPONENTS; c++) {
            const float walked = kept > 0 ? kept * others[c * other_pitch + row] + (1 - kept) * mean[c] : mean[c];
            points[c * pitch + row] = walked + momentum * (walked - points[c * pitch + row]);
        }
    }
}

<%include file="/templates/real.mako"/>
<%include file="/templates/each.mako"/>
// Turns each row's weights into their running share of the row's sum, from which an edge can be drawn.
KERNEL void accumulate_weights(global const uint *restrict starts, uint n_rows, global float *restrict weights) {
    EACH(row, n_rows) {
        float sum = 0;
        for (uint edge = starts[row]; edge < starts[row + 1]; edge++) weights[edge] = sum += weights[edge];
        for (uint edge = starts[row]; edge < starts[row + 1]; edge++) weights[edge] /= sum;
    }
}

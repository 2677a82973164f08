<%include file="/templates/real.mako"/>
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define SIDE ${side}
// The elimination of update.cl for large matrices, which are cut into tiles. A launch takes the pivots of one row of
// tiles, and leaves that row's final values in the component's second matrix. A work-group changes one tile on or
// below that row. For that it first eliminates, within the pivots' rows, their own tile and the two above its own.
KERNEL void eliminate(global double *work, ulong work_size, uint n, uint pivots) {
    local double p[SIDE][3 * SIDE + 1];
    const uint id = get_local_id(0), n_behind = pivots / SIDE + 1, n_ahead = (n - 1) / SIDE + 1 - n_behind;
    // Row r from the pivots' has its tiles up to the pivots' column, and for r > 0 those from the diagonal on.
    uint row = 0, place = get_group_id(0);
    for (uint size = n_behind; place >= size; size = n_behind + n_ahead - row++) place -= size;
    const uint top = pivots + row * SIDE, left = (place < n_behind ? place : place + row - 1) * SIDE;
    global double *m = work + get_group_id(1) * work_size, *done = m + (ulong)n * n;
    for (uint e = id; e < 3 * SIDE * SIDE; e += GROUP) {
        const uint j = e / (3 * SIDE), part = e / SIDE % 3, c = e % SIDE, column = (part == 0 ? pivots : part == 1 ? top : left) + c;
        const bool stored = pivots + j < n && column < n && (part < 2 || left != pivots);
        p[j][part * SIDE + c] = stored ? m[(ulong)(pivots + j) * n + column] : pivots + j == column;
    }
    for (uint j = 0; j < SIDE; j++) {
        barrier(CLK_LOCAL_MEM_FENCE);
        const double reciprocal = 1 / p[j][j];
        for (uint e = (j + 1) * 3 * SIDE + id; e < 3 * SIDE * SIDE; e += GROUP) {
            const uint i = e / (3 * SIDE), c = e % (3 * SIDE);
            if (c >= i) p[i][c] -= p[j][i] * reciprocal * p[j][c];
        }
    }
    for (uint e = id; e < SIDE * SIDE; e += GROUP) p[e / SIDE][SIDE + e % SIDE] /= p[e / SIDE][e / SIDE];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint e = id; e < SIDE * SIDE; e += GROUP) {
        const uint i = e / SIDE, c = e % SIDE;
        const ulong at = (ulong)(top + i) * n + left + c;
        if (top + i >= n || left + c >= n) continue;
        if (top == pivots) {
            done[at] = top + i == left + c ? p[i][i] : p[i][2 * SIDE + c];
        } else if (left != top || c >= i) {
            double sum = 0;
            for (uint j = 0; j < SIDE; j++) sum += p[j][SIDE + i] * p[j][2 * SIDE + c];
            m[at] -= sum;
        }
    }
}

<%include file="/templates/real.mako"/>
<%include file="/templates/extended.mako"/>
#define SIDE ${side}
// The L P L' factorisation and inversion of m_step.cl, for large matrices, which are cut into tiles. A launch takes the
// pivots of one row of tiles, and leaves that row's final values in the component's second matrix. A work-group updates
// one tile on or below that row, after eliminating, within the pivots' rows, their own tile and the two above its own.
KERNEL void factorise(global ext *work, ulong work_size, uint n, uint pivots) {
    local ext p[SIDE][3 * SIDE + ${int(group_size > 1)}] __attribute__((aligned(${8 if group_size > 1 else 64})));
    const uint n_behind = pivots / SIDE + 1, n_ahead = (n - 1) / SIDE + 1 - n_behind;
    // Row r from the pivots' has its tiles up to the pivots' column, and for r > 0 those from the diagonal on.
    uint row = 0, place = get_group_id(0);
    for (uint size = n_behind; place >= size; size = n_behind + n_ahead - row++) place -= size;
    const uint top = pivots + row * SIDE, left = (place < n_behind ? place : place + row - 1) * SIDE;
    global ext *m = work + get_group_id(1) * work_size, *done = m + (ulong)n * n;
% if group_size == 1 and doubles:
    // Row by row, in vectors. What lies left of the diagonal in p is never read.
    for (uint j = 0; j < SIDE; j++)
        for (uint part = 0; part < 3; part++) {
            const uint first = part == 0 ? pivots : part == 1 ? top : left;
            const uint n_stored = pivots + j < n && (part < 2 || left != pivots) ? min((uint)SIDE, n - first) : 0;
            global const double *source = m + (ulong)(pivots + j) * n + first;
            local double *target = p[j] + part * SIDE;
            if (n_stored == SIDE) for (ulong c = 0; c < SIDE; c++) target[c] = source[c];
            else for (uint c = 0; c < SIDE; c++) target[c] = c < n_stored ? source[c] : pivots + j == first + c;
        }
    for (uint j = 0; j < SIDE; j++) {
        local double8 *pivot_row = (local double8 *)p[j];
        const double reciprocal = 1 / p[j][j];
        for (uint i = j + 1; i < SIDE; i++) {
            const double multiple = p[j][i] * reciprocal;
            for (uint c = 0; c < 3 * SIDE / 8; c++) ((local double8 *)p[i])[c] -= multiple * pivot_row[c];
        }
        for (uint c = SIDE / 8; c < 2 * SIDE / 8; c++) pivot_row[c] *= reciprocal;
    }
    const uint n_columns = min((uint)SIDE, n - left);
    for (uint i = 0; i < min((uint)SIDE, n - top); i++) {
        const ulong at = (ulong)(top + i) * n + left;
        if (top == pivots) {
            for (uint c = 0; c < n_columns; c++) done[at + c] = top + i == left + c ? p[i][i] : p[i][2 * SIDE + c];
            continue;
        }
        double8 sums[SIDE / 8] = {0};
        for (uint j = 0; j < SIDE; j++)
            for (uint c = 0; c < SIDE / 8; c++) sums[c] += p[j][SIDE + i] * ((local double8 *)p[j])[2 * SIDE / 8 + c];
        for (ulong c = left == top ? i : 0; c < n_columns; c++) m[at + c] -= ((double *)sums)[c];
    }
% else:
    const uint id = get_local_id(0);
    for (uint e = id; e < 3 * SIDE * SIDE; e += GROUP) {
        const uint j = e / (3 * SIDE), part = e / SIDE % 3, c = e % SIDE, column = (part == 0 ? pivots : part == 1 ? top : left) + c;
        const bool stored = pivots + j < n && column < n && (part < 2 || left != pivots);
        p[j][part * SIDE + c] = stored ? m[(ulong)(pivots + j) * n + column] : extend(pivots + j == column);
    }
    for (uint j = 0; j < SIDE; j++) {
        barrier(CLK_LOCAL_MEM_FENCE);
        const ext reciprocal = divide(extend(1), p[j][j]);
        for (uint e = (j + 1) * 3 * SIDE + id; e < 3 * SIDE * SIDE; e += GROUP) {
            const uint i = e / (3 * SIDE), c = e % (3 * SIDE);
            if (c >= i) p[i][c] = subtract(p[i][c], multiply(multiply(p[j][i], reciprocal), p[j][c]));
        }
    }
    for (uint e = id; e < SIDE * SIDE; e += GROUP) {
        const uint j = e / SIDE, c = SIDE + e % SIDE;
        p[j][c] = divide(p[j][c], p[j][j]);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint e = id; e < SIDE * SIDE; e += GROUP) {
        const uint i = e / SIDE, c = e % SIDE;
        const ulong at = (ulong)(top + i) * n + left + c;
        if (top + i >= n || left + c >= n) continue;
        if (top == pivots) {
            done[at] = top + i == left + c ? p[i][i] : p[i][2 * SIDE + c];
        } else if (left != top || c >= i) {
            ext sum = extend(0);
            for (uint j = 0; j < SIDE; j++) sum = add(sum, multiply(p[j][SIDE + i], p[j][2 * SIDE + c]));
            m[at] = subtract(m[at], sum);
        }
    }
% endif
}

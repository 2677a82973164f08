## The GEMM on a CPU. A panel of b is packed to fit the L1 cache, and a micro-kernel multiplies blocks of rows of a by
## it, with the sums in registers.
<%page args="a_along_k, b_along_k"/>\
<%
    rows, vectors = range(tiling.block_rows), range(tiling.columns // width)
%>\
#define N_PARTIALS 1
#define VECTORS ${len(vectors)}
#define SUM_AT(partial, m, v) sums[(m) * VECTORS + (v)]
#define DEPTH ${tiling.depth}
    TILE_SPACE vec sums[TILE_M * VECTORS], panel[DEPTH * VECTORS];
    for (uint first_k = 0; first_k < depth; first_k += DEPTH) {
        const uint n_k = min((uint)DEPTH, depth - first_k);
% if b_along_k:
        for (uint v = 0; v < VECTORS; v++) {
            global const real *from = b + (ulong)min(first_n + v * WIDTH, n_n - WIDTH) * b_pitch + first_k;
            for (uint k = 0; k < n_k; k++, from++)
                panel[k * VECTORS + v] = (vec)(${", ".join(f"from[{lane}ul * b_pitch]" for lane in range(width))});
        }
% else:
        for (uint k = 0; k < n_k; k++)
            for (uint v = 0; v < VECTORS; v++)
                panel[k * VECTORS + v] = *(global const vec *)(b + (ulong)(first_k + k) * b_pitch + min(first_n + v * WIDTH, n_n - WIDTH));
% endif
        for (uint m = 0; m < TILE_M && first_m + m < n_m; m += ${len(rows)}) {
            const ulong m_step = ${"a_pitch" if a_along_k else 1}, k_step = ${1 if a_along_k else "a_pitch"};
% for r in rows:
            global const real *row${r} = a + min(first_m + m + ${r}, n_m - 1) * m_step + first_k * k_step;
            vec ${", ".join(f"sum{r}_{v} = 0" for v in vectors)};
% endfor
            for (ulong k = 0; k < n_k; k++) {
% for r in rows:
%   for v in vectors:
                sum${r}_${v} += row${r}[k * k_step] * panel[k * VECTORS + ${v}];
%   endfor
% endfor
            }
% for r in rows:
%   for v in vectors:
            if (first_k) sum${r}_${v} += sums[(m + ${r}) * VECTORS + ${v}];
            sums[(m + ${r}) * VECTORS + ${v}] = sum${r}_${v};
%   endfor
% endfor
        }
    }

## A layer of an RBM is a matrix with a row for each row of data: its units, then a 1, then zeros up to the pitch,
## a multiple of 16. The weights are (visible pitch) x (hidden pitch), with the biases where they meet the 1s. So a
## product with the weights adds the biases, and a product of the two layers holds the biases' gradients.

// The indices of a vec's columns, less `origin`: negative before it, 0 at it.
static inline vec columns_from(uint origin, uint first) {
    return (vec)(${", ".join(map(str, range(width)))}) + (real)((int)first - (int)origin);
}

// `values` for the units, and `rest` beyond them.
static inline vec for_units(vec values, vec rest, uint n_units, uint first) {
    return columns_from(n_units, first) < (vec)0 ? values : rest;
}

// `values` for the units, followed by the 1 and the zeros.
static inline vec with_one(vec values, uint n_units, uint first) {
    return for_units(values, columns_from(n_units, first) == (vec)0 ? (vec)1 : (vec)0, n_units, first);
}

// Repeated launches differ only in their index: see Kernel.repeat. The index picks the batch, in one of `n_slots` slots
// that are `stride` rows apart.
#define LAUNCH_INDEX ((uint)get_global_offset(1) - 1)
#define TILE_NUMBER ((uint)get_group_id(0))
#define TILE_SPACE local
#define SLOT_ROW(n_slots, stride) (LAUNCH_INDEX % (n_slots) * (stride))

#define AT(matrix, row, column, pitch) (*(global vec *)((matrix) + (ulong)(row) * (pitch) + (column)))

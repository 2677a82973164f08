## The layout of a block of rows. Rows come in tiles of TILE, and a tile is stored column after column, so
## that neighbouring work-items read neighbouring vectors. A block is padded with zeros, of weight zero, to
## whole segments; a work-group usually takes one segment.
#define TILE_VECTORS ${tile_vectors}
#define TILE ${tile_vectors * width}
#define SEGMENT ${segment}
#define SEGMENT_VECTORS ${segment // width}

// Where a vector of rows has its first column, in vecs. Its next column is TILE_VECTORS further.
static inline ulong vector_start(ulong vector, uint n_columns) {
    return vector / TILE_VECTORS * n_columns * TILE_VECTORS + vector % TILE_VECTORS;
}

// Where a row has its first column, in reals. Its next column is TILE further.
static inline ulong row_start(ulong row, uint n_columns) {
    return row / TILE * n_columns * TILE + row % TILE;
}

<%include file="/templates/real.mako"/>
<%include file="/templates/rows.mako"/>
// Each row's direction, whose squared distance from another's is twice their cosine distance; or their correlation
// distance, if the row is first `centred`. A row without a direction gets one in an extra column, at right angles to all.
KERNEL void normalise(global const vec *restrict x, uint n_features, uint centred, global vec *restrict directions) {
    const uint v = get_global_id(0);
    global const vec *rows = x + vector_start(v, n_features);
    directions += vector_start(v, n_features + 1);
    // Subtracting the first value keeps the digits of a large mean, and makes a constant row exactly 0.
    const vec first = centred ? rows[0] : (vec)0;
    vec sum = 0, largest = 0, square = 0;
    for (uint f = 0; f < n_features; f++) {
        const vec value = rows[f * TILE_VECTORS] - first;
        sum += value;
        largest = GREATER(largest, fabs(value));
    }
    const vec mean = centred ? sum / (real)n_features : (vec)0, size = largest > 0 ? largest : (vec)1;
    for (uint f = 0; f < n_features; f++) {
        const vec value = directions[f * TILE_VECTORS] = (rows[f * TILE_VECTORS] - first - mean) / size;
        square += value * value;
    }
    const vec length = square > 0 ? sqrt(square) : (vec)1;
    for (uint f = 0; f < n_features; f++) directions[f * TILE_VECTORS] /= length;
    directions[n_features * TILE_VECTORS] = square > 0 ? (vec)0 : (vec)1;
}

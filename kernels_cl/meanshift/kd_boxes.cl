<%include file="/templates/real.mako"/>
// The bounding boxes of one level of the k-d tree: nodes[node][f] = (least x[f], greatest x[f], sum of w x[f], sum of w
// or greatest w). A node's children are `fan` nodes, counted from `first_child`; a leaf's (first = 0) are its points.
// Terms are added in the order of kd_traverse.mako, so that both give the same bits.
KERNEL void kd_boxes(global const real *restrict points, global const real *restrict weights, uint n_features,
                     uint first_child, uint first, uint n_nodes, global real4 *nodes) {
    const ulong node = get_global_id(0) / n_features, f = get_global_id(0) % n_features;
    if (node >= n_nodes) return;
    real low = REAL_MAX, high = -REAL_MAX, sum = 0, weight = 0;
    const uint n_children = first ? min((ulong)${fan}, first - first_child - node * ${fan}) : ${leaf};
    for (uint c = 0; c < n_children; c++) {
        real4 child;
        if (first) {
            child = nodes[(first_child + node * ${fan} + c) * n_features + f];
            sum += child.z;
        } else {
            const real x = points[(node * n_features + f) * ${leaf} + c], w = weights[node * ${leaf} + c];
            child = (real4)(x, x, 0, w);
            sum += w * x;
        }
        low = child.x < low ? child.x : low;
        high = child.y > high ? child.y : high;
        weight = ${"child.w > weight ? child.w : weight" if max_weight else "weight + child.w"};
    }
    nodes[(first + node) * n_features + f] = (real4)(low, high, sum, weight);
}

<%include file="/templates/real.mako"/>
// One level of the tree of boxes. nodes[node][f] = (least x[f], greatest x[f], sum of w x[f], sum of w) over the
// node's points; if `top`, the last is the greatest w. A node's children are `fan` nodes from number
// `below` on, or for the level that starts at 0, the points of a leaf.
// Terms are added in the order that kernels_cl/meanshift/boxes.mako adds them, so a sum has the same bits whichever kernel makes it.
KERNEL void summarise(global const real *restrict points, global const real *restrict weights, uint n_features,
                      uint below, uint first, uint n_nodes, global real4 *nodes) {
    const ulong node = get_global_id(0) / n_features, f = get_global_id(0) % n_features;
    if (node >= n_nodes) return;
    real low = REAL_MAX, high = -REAL_MAX, sum = 0, weight = 0;
    const uint n_children = first ? min((ulong)${fan}, first - below - node * ${fan}) : ${leaf};
    for (uint c = 0; c < n_children; c++) {
        real4 child;
        if (first) {
            child = nodes[(below + node * ${fan} + c) * n_features + f];
            sum += child.z;
        } else {
            const real x = points[(node * n_features + f) * ${leaf} + c], w = weights[node * ${leaf} + c];
            child = (real4)(x, x, 0, w);
            sum += w * x;
        }
        low = child.x < low ? child.x : low;
        high = child.y > high ? child.y : high;
        weight = ${"child.w > weight ? child.w : weight" if top else "weight + child.w"};
    }
    nodes[(first + node) * n_features + f] = (real4)(low, high, sum, weight);
}

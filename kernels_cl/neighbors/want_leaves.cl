<%include file="/templates/real.mako"/>
<%include file="/kernels_cl/neighbors/distance.mako"/>
<%namespace file="/kernels_cl/neighbors/window.mako" import="*"/>
${define_packs()}
// Sets wanted[leaf of queries][offset] where the bounds do not rule out that leaf of the window for every query.
KERNEL void want_leaves(${parameters()},
    ${bound_parameters()}, global uchar *restrict wanted) {
${load_pack()}\
    wanted += (uint)get_global_id(0) * PACK / LEAF * n_window;
<%call expr="each_leaf_in_reach()">\
            wanted[offset] = 1;
</%call>\
}

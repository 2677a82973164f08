<%include file="/templates/real.mako"/>
<%include file="/kernels_cl/rbm/layer.mako"/>
<%include file="/kernels_cl/rbm/unit.mako"/>
<%namespace name="product" file="/kernels_cl/rbm/product.mako"/>
<%namespace name="activate" file="/kernels_cl/rbm/passes/activate.mako"/>
${product.helpers()}
// One layer from the other. A work-group takes a tile of it.
KERNEL void activate(
${activate.parameters()}) {
${activate.work(visible)}\
}

<%include file="/templates/real.mako"/>
<%include file="/kernels_cl/rbm/layer.mako"/>
<%namespace name="product" file="/kernels_cl/rbm/product.mako"/>
<%namespace name="learn" file="/kernels_cl/rbm/passes/learn.mako"/>
${product.helpers()}
// One update of the weights. A work-group takes a tile of them.
KERNEL void learn(
${learn.parameters()}) {
${learn.work()}\
}

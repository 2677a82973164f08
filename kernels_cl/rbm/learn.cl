<%include file="/templates/real.mako"/>
<%include file="/templates/layer.mako"/>
<%namespace name="product" file="/templates/product.mako"/>
<%namespace name="learn" file="/templates/passes/learn.mako"/>
${product.helpers()}
// One update of the weights. A work-group takes a tile of them.
KERNEL void learn(
${learn.parameters()}) {
${learn.work()}\
}

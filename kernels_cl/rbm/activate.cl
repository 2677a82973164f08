<%include file="/templates/real.mako"/>
<%include file="/templates/layer.mako"/>
<%include file="/templates/unit.mako"/>
<%namespace name="product" file="/templates/product.mako"/>
<%namespace name="activate" file="/templates/passes/activate.mako"/>
${product.helpers()}
// One layer from the other. A work-group takes a tile of it.
KERNEL void activate(
${activate.parameters()}) {
${activate.work(visible)}\
}

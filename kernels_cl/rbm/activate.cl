<%include file="/templates/real.mako"/>
<%include file="/kernels_cl/rbm/layer.mako"/>
<%include file="/kernels_cl/rbm/unit.mako"/>
<%namespace name="gemm" file="/kernels_cl/rbm/gemm.mako"/>
<%namespace name="activate" file="/kernels_cl/rbm/passes/activate.mako"/>
${gemm.helpers()}
// One layer from the other. A work-group takes a tile of it.
KERNEL void activate(
${activate.parameters()}) {
${activate.compute(visible)}\
}

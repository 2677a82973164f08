<%include file="/templates/real.mako"/>
<%include file="/kernels_cl/rbm/layer.mako"/>
<%namespace name="gemm" file="/kernels_cl/rbm/gemm.mako"/>
<%namespace name="update" file="/kernels_cl/rbm/passes/update.mako"/>
${gemm.helpers()}
// One update of the weights. A work-group takes a tile of them.
KERNEL void update_weights(
${update.parameters()}) {
${update.compute()}\
}

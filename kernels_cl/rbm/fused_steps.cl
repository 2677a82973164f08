<%include file="/templates/real.mako"/>
<%include file="/kernels_cl/rbm/layer.mako"/>
<%include file="/kernels_cl/rbm/unit.mako"/>
<%namespace name="activate" file="/kernels_cl/rbm/passes/activate.mako"/>
<%namespace name="update" file="/kernels_cl/rbm/passes/update.mako"/>
<%
    activating, updating = capture(activate.parameters), capture(update.parameters)
    passes = [("up", activating), ("down", activating), ("up", activating), ("update", updating)]
    declared = [
        [f"{arg.strip().replace('restrict ', '')}{number}" for arg in parameters.split(",")]
        for number, (_, parameters) in enumerate(passes)
    ]
%>\
// Whole updates of CD-1 on one core of a CPU, where a small update takes less time than its launches would. Both layers
// have one type of unit. Each pass's arguments are its number of tiles, and then those of its own kernel.
#undef LAUNCH_INDEX
#undef TILE_NUMBER
#undef TILE_SPACE
#define LAUNCH_INDEX step
#define TILE_NUMBER tile
#define TILE_SPACE private
% for name in ("up", "down"):

static __attribute__((noinline)) void ${name}(uint step, uint tile,
${activating}) {
${activate.compute(name == "down")}\
}
% endfor

static __attribute__((noinline)) void update(uint step, uint tile,
${updating}) {
${update.compute()}\
}

KERNEL void fused_steps(
% for number, signature in enumerate(declared):
    uint n_tiles${number}, ${", ".join(signature)},
% endfor
    uint first_step, uint n_steps) {
    for (uint step = first_step; step != first_step + n_steps; step++) {
% for number, signature in enumerate(declared):
        for (uint tile = 0; tile < n_tiles${number}; tile++)
            ${passes[number][0]}(step, tile, ${", ".join(arg.split()[-1].lstrip("*") for arg in signature)});
% endfor
    }
}

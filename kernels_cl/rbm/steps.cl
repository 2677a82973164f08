<%include file="/templates/real.mako"/>
<%include file="/kernels_cl/rbm/layer.mako"/>
<%include file="/kernels_cl/rbm/unit.mako"/>
<%namespace name="activate" file="/kernels_cl/rbm/passes/activate.mako"/>
<%namespace name="learn" file="/kernels_cl/rbm/passes/learn.mako"/>
<%
    activating, learning = capture(activate.parameters), capture(learn.parameters)
    passes = [("up", activating), ("down", activating), ("up", activating), ("learn", learning)]
    declared = [
        [f"{part.strip().replace('restrict ', '')}{number}" for part in parameters.split(",")]
        for number, (_, parameters) in enumerate(passes)
    ]
%>\
// Whole steps of CD-1 on one core of a CPU, where a small step takes less time than its launches would. The layers have
// one type of unit. For each pass, the arguments are its number of tiles, and then those of its own kernel.
#undef TURN
#undef TILE_NUMBER
#undef TILE_SPACE
#define TURN step
#define TILE_NUMBER tile
#define TILE_SPACE private
% for name in ("up", "down"):

static __attribute__((noinline)) void ${name}(uint step, uint tile,
${activating}) {
${activate.work(name == "down")}\
}
% endfor

static __attribute__((noinline)) void learn(uint step, uint tile,
${learning}) {
${learn.work()}\
}

KERNEL void steps(
% for number, parts in enumerate(declared):
    uint n_tiles${number}, ${", ".join(parts)},
% endfor
    uint first_step, uint n_steps) {
    for (uint step = first_step; step != first_step + n_steps; step++) {
% for number, parts in enumerate(declared):
        for (uint tile = 0; tile < n_tiles${number}; tile++)
            ${passes[number][0]}(step, tile, ${", ".join(part.split()[-1].lstrip("*") for part in parts)});
% endfor
    }
}

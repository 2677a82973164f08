"""CUDA graphs, which spare torch the cost of its launches."""

from functools import cached_property

import torch

CHUNK_VALUES = 1 << 28
"""The most that an intermediate result holds. Larger work goes in chunks of rows."""


def chunks(x, values_per_row):
    """Of nearly one size, so that there are at most two shapes to compile."""
    return x.tensor_split(-(-len(x) * values_per_row // CHUNK_VALUES))


def compiled(function):
    torch.compiler.reset()  # torch 2.11 fails to recompile some functions for a second workload
    return torch.compile(function, dynamic=False)


class Replayed:
    """`step(*state)` gives a new state. It is captured at the first call, and only replayed from then on."""

    def __init__(self, step, *arrays):
        self._step, self._arrays, self.peak_bytes = step, arrays, 0

    @cached_property
    def _captured(self):
        torch.cuda.reset_peak_memory_stats()
        state, graph = [torch.from_numpy(array).cuda() for array in self._arrays], torch.cuda.CUDAGraph()
        self._step(*state)  # nothing can be compiled, nor cuBLAS started, during a capture
        torch.cuda.synchronize()
        torch.cuda.empty_cache()
        with torch.cuda.graph(graph):
            for old, new in zip(state, self._step(*state), strict=True):
                if new is not old:
                    old.copy_(new)
        self.peak_bytes = torch.cuda.max_memory_allocated()
        return state, graph

    def __call__(self, n_steps):
        """Upload the arrays, and give the state after so many steps."""
        state, graph = self._captured
        for tensor, array in zip(state, self._arrays, strict=True):
            tensor.copy_(torch.from_numpy(array))
        for _ in range(n_steps):
            graph.replay()
        return state

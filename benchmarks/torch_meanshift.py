"""The shifting alone, over all pairs, under torch.compile. The rows are on the GPU already."""

import time

import numpy as np
import torch

from benchmarks.harness import Contender

_MOST_FUSED_FEATURES = 8


def fused_step(seeds, x, reach2):
    """The compiler makes one reduction of this, which never stores the pairs."""
    columns = x.unbind(1)
    inside = sum((seed[:, None] - column) ** 2 for seed, column in zip(seeds.unbind(1), columns, strict=True)) <= reach2
    inside = inside.to(x.dtype)
    return torch.stack([(inside * column).sum(1) for column in columns], 1) / inside.sum(1)[:, None]


def product_step(seeds, x, reach2):
    """Two matrix products. Expanding the square loses digits far from the origin."""
    inside = (x.square().sum(1) - 2 * seeds @ x.T <= reach2 - seeds.square().sum(1)[:, None]).to(x.dtype)
    return inside @ x / inside.sum(1)[:, None]


def torch_contender(X, bandwidth):
    torch.compiler.reset()  # torch 2.11 fails to recompile these for a second workload
    x, steps = torch.from_numpy(X).cuda(), []
    step = torch.compile(fused_step if X.shape[1] <= _MOST_FUSED_FEATURES else product_step, dynamic=True)

    def fit(n_iter):
        torch.cuda.reset_peak_memory_stats()
        start, seeds, history = time.perf_counter(), x, []
        while len(seeds) > 1 and len(history) <= n_iter:  # a lone seed would be compiled for afresh
            moved = torch.cat([step(part, x, bandwidth**2) for part in seeds.tensor_split(1 + len(seeds) // 8192)])
            going = (moved - seeds).norm(dim=1) > bandwidth / 1000
            history.append((moved, going))
            seeds = moved[going]
        steps.append((time.perf_counter() - start) / len(history))
        return {"ends": lambda: ends(history)}

    return Contender("torch", fit, torch.cuda.max_memory_allocated, lambda: steps[-1], 5 if len(X) < 2e5 else 1)


def ends(history):
    """Put together after the clock has stopped."""
    found = history[0][0].cpu().numpy().copy()
    rows = np.arange(len(found))
    for moved, going in history:
        found[rows] = moved.cpu().numpy()
        rows = rows[going.cpu().numpy()]
    return found

"""A batch SOM in torch, with all maps in one matrix product. Its winners are not checked, and it keeps no errors."""

import numpy as np
import torch

from benchmarks.harness import Contender
from benchmarks.torch_graphs import Replayed, chunks, compiled

_MOST_FUSED_FEATURES = 8


def fused_search(x, codebooks):
    """The compiler makes one reduction of this, which never stores the distances."""
    columns = zip(x.unbind(1), codebooks.unbind(2), strict=True)
    return sum((column[:, None, None] - units) ** 2 for column, units in columns).argmin(2)


def product_search(x, codebooks):
    flat = codebooks.flatten(0, 1)
    return (flat.square().sum(1) - 2 * (x @ flat.T)).unflatten(1, codebooks.shape[:2]).argmin(2)


def _winners(n_features):
    search = compiled(fused_search if n_features <= _MOST_FUSED_FEATURES else product_search)
    return lambda x, codebooks: torch.cat([search(part, codebooks) for part in chunks(x, codebooks[..., 0].numel())])


def torch_contender(X, start, side, radius):
    """An epoch is one CUDA graph."""
    (n_maps, n_units, n_features), winners = start.shape, _winners(X.shape[1])

    def epoch(x, codebooks, radii):
        targets = winners(x, codebooks).T[:, :, None]
        sums = x.new_zeros(n_maps, n_units, n_features).scatter_add_(
            1, targets.expand(-1, -1, n_features), x.expand(n_maps, -1, -1)
        )
        counts = x.new_zeros(n_maps, n_units, 1).scatter_add_(1, targets, x.new_ones(1).expand_as(targets))
        places = torch.arange(side, device="cuda", dtype=x.dtype)
        along = torch.exp((places[:, None] - places).square() / (-2 * radii[0].clamp_min(1e-3) ** 2))  # it is separable
        grid = torch.cat([sums, counts], 2).unflatten(1, (side, side))
        sums, weights = torch.einsum("ai,bj,mijf->mabf", along, along, grid).flatten(1, 2).split(n_features, 2)
        return x, torch.where(weights > 0, sums / weights, codebooks), torch.stack([radii.sum(), radii[1]])

    radii = np.array([radius[0], 0], X.dtype)  # the present one, and the step to the next
    replayed = Replayed(epoch, X, start, radii)

    def fit(n_iter):
        radii[1] = (radius[1] - radius[0]) / max(1, n_iter - 1)
        x, codebooks, _ = replayed(n_iter)
        return {"codebooks": codebooks.cpu().numpy(), "labels": winners(x, codebooks)[:, 0].cpu().numpy()}

    return Contender("torch", fit, lambda: replayed.peak_bytes)


def torch_predictor(X, codebooks):
    winners = _winners(X.shape[1])

    def predict(_):
        return {"labels": winners(*(torch.from_numpy(array).cuda() for array in (X, codebooks)))[:, 0].cpu().numpy()}

    return Contender("torch", predict, torch.cuda.max_memory_allocated)

"""Other SOMs. Each function takes the rows, the start (maps x units x features), the map's side and the radii."""

import numpy as np
from sklearn.metrics import pairwise_distances_argmin

from benchmarks.harness import Contender

_TORCH_SCORES = 1 << 28


def torch_som(X, start, side, radius):
    """All maps in one matrix product. Its winners are not checked, and it keeps no errors."""
    import torch

    n_maps, n_units, n_features = start.shape

    def winners(x, codebooks):
        flat = codebooks.flatten(0, 1)
        norms = flat.square().sum(1)
        parts = x.split(_TORCH_SCORES // len(flat))
        return torch.cat(
            [torch.addmm(norms, part, flat.T, alpha=-2).view(-1, n_maps, n_units).argmin(2) for part in parts]
        )

    def fit(n_iter):
        torch.cuda.reset_peak_memory_stats()
        x, codebooks = torch.from_numpy(X).cuda(), torch.from_numpy(start).cuda()
        places = torch.cartesian_prod(*[torch.arange(side, device="cuda", dtype=x.dtype)] * 2)
        squared = (places[:, None] - places).square().sum(2)
        terms = torch.cat([x, torch.ones_like(x[:, :1])], 1).expand(n_maps, -1, -1)
        for r in np.linspace(*radius, n_iter):
            targets = winners(x, codebooks).T[:, :, None].expand_as(terms)
            sums = x.new_zeros(n_maps, n_units, n_features + 1).scatter_add_(1, targets, terms)
            sums, weights = (torch.exp(squared / (-2 * r * r)) @ sums).split(n_features, 2)
            codebooks = torch.where(weights > 0, sums / weights, codebooks)
        return {"codebooks": codebooks.cpu().numpy(), "labels": winners(x, codebooks)[:, 0].cpu().numpy()}

    return Contender("torch", fit, torch.cuda.max_memory_allocated)


def argmin_alone(X, start, side, radius):
    """Only the search, once for each epoch."""

    def fit(n_iter):
        for _ in range(n_iter):
            pairwise_distances_argmin(X, start[0])
        return {}

    return Contender("sklearn's argmin", fit, max_repeats=3)


def somoclu_som(X, start, side, radius):
    """With std_coeff=1, its Gaussian is ours."""
    import somoclu

    def fit(n_iter):
        model = somoclu.Somoclu(side, side, initialcodebook=start[0].copy(), compactsupport=False, std_coeff=1)
        model.train(X, epochs=n_iter, radius0=radius[0], radiusN=radius[1], scale0=1, scaleN=1)
        return {}

    return Contender("Somoclu", fit, max_repeats=1, max_iter=2)


def minisom_som(X, start, side, radius):
    """It learns row by row, so its map is not ours; an epoch visits every row once."""
    from minisom import MiniSom

    def fit(n_iter):
        MiniSom(side, side, X.shape[1], sigma=radius[0], random_seed=0).train(X, n_iter, use_epochs=True)
        return {}

    return Contender("MiniSom", fit, max_repeats=1, max_iter=1)


def flowsom_som(X, start, side, radius):
    """Its SOM alone, which also learns row by row."""
    from flowsom.models import SOMEstimator

    def fit(n_iter):
        SOMEstimator(xdim=side, ydim=side, rlen=n_iter, seed=0).fit(X)
        return {}

    return Contender("FlowSOM", fit, max_repeats=1, max_iter=2)


GPU = {"torch": torch_som}
CPU = {"sklearn": argmin_alone, "somoclu": somoclu_som, "minisom": minisom_som, "flowsom": flowsom_som}

"""Each gene's best correlations in torch, from a NumPy array to NumPy arrays."""

import torch

from benchmarks.harness import Contender

_ROWS, _GROUP, _SPARE = 4096, 64, 14


def contenders(X, k):
    """The usual code, and the fastest that we could write. That one has no error bound: it trusts a few spares."""
    yield Contender("torch, tuned", lambda _: _search(X, k, _filtered))
    yield Contender("torch, plain", lambda _: _search(X, k, _plain), max_repeats=3)


def _search(X, k, method):
    genes = torch.from_numpy(X).cuda()
    genes = torch.nn.functional.normalize(genes - genes.mean(dim=1, keepdim=True), dim=1)
    scores, indices = (torch.cat(parts).cpu().numpy() for parts in zip(*method(genes, k), strict=True))
    return {"scores": scores, "indices": indices}


def _plain(genes, k):
    for first in range(0, len(genes), _ROWS):
        block = genes[first : first + _ROWS] @ genes.T
        block.diagonal(first).fill_(-2)
        yield block.topk(k)


def _filtered(genes, k):
    """topk is slow on long rows, so it sees only the groups of columns that have the greatest maxima."""
    n_genes, n_samples = genes.shape
    halves = torch.nn.functional.pad(genes.half(), (0, -n_samples % 64, 0, -n_genes % _GROUP))
    for first in range(0, n_genes, _ROWS):
        own = genes[first : first + _ROWS]
        block = halves[first : first + len(own)] @ halves.T
        block.diagonal(first).fill_(-2)
        block[:, n_genes:] = -2
        grouped = block.view(len(own), _GROUP, -1)  # a group's columns lie apart, which is the quicker to reduce
        n_groups = grouped.shape[2]
        groups = grouped.amax(dim=1).topk(min(k + _SPARE, n_groups), sorted=False).indices
        columns = (groups[:, None] + n_groups * torch.arange(_GROUP, device="cuda")[:, None]).flatten(1)
        candidates = columns.gather(1, block.gather(1, columns).topk(k + _SPARE, sorted=False).indices)
        scores, places = _recheck(genes, own, candidates).topk(k)
        yield scores, candidates.gather(1, places)


@torch.compile
def _recheck(genes, own, candidates):
    return (genes[candidates] * own[:, None]).sum(dim=2)

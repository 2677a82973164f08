"""SSSim as one fused torch.compile kernel."""

import torch

from benchmarks.harness import Contender, typical_seconds
from benchmarks.similarity import terms
from benchmarks.torch_graphs import chunks, compiled


def score(own_slopes, own_bends, slopes, bends):
    gap = (own_slopes[:, None] - slopes).abs()
    span = (own_bends[:, None] + bends).abs() + gap
    counts = span >= 1e-5
    return 1 - torch.where(counts, gap / span, 0).sum(2) / counts.sum(2).clamp(min=1)


def contender(X, top):
    fused = compiled(score)

    def upload():
        return [torch.from_numpy(term).cuda() for term in terms(X)]

    def run(*all_terms):
        if top:  # a gene's best score is with itself
            parts = zip(*(chunks(term, len(X)) for term in all_terms), strict=True)
            scores = torch.cat([fused(*own, *all_terms).topk(top + 1).values[:, 1:] for own in parts])
        else:
            scores = fused(*all_terms, *all_terms)
        torch.cuda.synchronize()
        return scores

    def fit(_):
        torch.cuda.reset_peak_memory_stats()
        return {"scores": run(*upload()).cpu().numpy()}

    return Contender("torch", fit, torch.cuda.max_memory_allocated, lambda: typical_seconds(run, *upload()))

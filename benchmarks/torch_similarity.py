"""SSSim as one fused torch.compile kernel."""

import torch

from benchmarks.harness import Contender
from benchmarks.similarity import terms, typical_seconds


@torch.compile(dynamic=False)
def score(slopes, bends):
    gap = (slopes[:, None] - slopes).abs()
    span = (bends[:, None] + bends).abs() + gap
    counts = span >= 1e-5
    return 1 - torch.where(counts, gap / span, 0).sum(2) / counts.sum(2).clamp(min=1)


def contender(X):
    def upload():
        return [torch.from_numpy(term).cuda() for term in terms(X)]

    def run(slopes, bends):
        scores = score(slopes, bends)
        torch.cuda.synchronize()
        return scores

    def fit(_):
        torch.cuda.reset_peak_memory_stats()
        return {"scores": run(*upload()).cpu().numpy()}

    return Contender("torch.compile", fit, torch.cuda.max_memory_allocated, lambda: typical_seconds(run, *upload()))

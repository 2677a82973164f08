"""SSSim as one fused torch.compile kernel, in strips of rows where only the best scores are kept."""

import torch

from benchmarks.harness import Contender
from benchmarks.similarity import terms, typical_seconds

STRIP = 4000


@torch.compile(dynamic=False)
def score(row_slopes, row_bends, slopes, bends):
    gap = (row_slopes[:, None] - slopes).abs()
    span = (row_bends[:, None] + bends).abs() + gap
    counts = span >= 1e-5
    return 1 - torch.where(counts, gap / span, 0).sum(2) / counts.sum(2).clamp(min=1)


def contender(X, top):
    def upload():
        return [torch.from_numpy(term).cuda() for term in terms(X)]

    def best(slopes, bends, start):
        strip = score(slopes[start : start + STRIP], bends[start : start + STRIP], slopes, bends)
        strip.diagonal(start).fill_(-1)
        return strip.topk(top).values

    def run(slopes, bends):
        if top:
            scores = torch.cat([best(slopes, bends, start) for start in range(0, len(X), STRIP)])
        else:
            scores = score(slopes, bends, slopes, bends)
        torch.cuda.synchronize()
        return scores

    def fit(_):
        torch.cuda.reset_peak_memory_stats()
        return {"scores": run(*upload()).cpu().numpy()}

    return Contender(
        "torch.compile", fit, torch.cuda.max_memory_allocated, lambda: typical_seconds(run, *upload()), 1 if top else 5
    )

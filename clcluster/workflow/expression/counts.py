"""Recognises raw counts of reads, and brings them to a scale on which correlations mean something.

In raw counts every gene follows the samples' depth, so all genes correlate; and a gene with few reads is mostly noise.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clcluster.core.phrases import counted, listed
from clcluster.core.types import Floats
from clcluster.io.table import sampled_rows

_FEWEST_GENES = 50  # of fewer, the depth cannot be told from the genes' own changes
_LARGEST_LOG = 20  # whole numbers up to this may be rounded logarithms, or scores
_WHOLE_SHARE, _FLOOR_SHARE = 0.25, 0.05
_UNLOGGED_RANGE = 100
_LEAST_READS, _EXPRESSED_SHARE = 10, 0.1


class Normalised(NamedTuple):
    values: Floats
    """NaN for the genes that are not expressed."""
    is_expressed: NDArray[np.bool_]
    phrase: str


def are_raw(values: Floats) -> bool:
    """Whether many values are whole numbers, as they still are where RSEM has shared out some of the reads."""
    positive = _as_amounts(values)
    is_large = len(values) >= _FEWEST_GENES and positive.max(initial=0) > _LARGEST_LOG
    return is_large and bool(np.mean(positive == np.rint(positive)) > _WHOLE_SHARE)


def are_unlogged(values: Floats) -> bool:
    """Whether they may be TPM, scaled counts or the like."""
    positive = _as_amounts(values)
    return len(positive) > 0 and bool(positive.max() > _UNLOGGED_RANGE * max(1.0, float(np.quantile(positive, 0.1))))


def _as_amounts(values: Floats) -> Floats:
    """Some of the positive values; none if any is negative, or if many lie at a floor, as clipped intensities do."""
    sample = values[sampled_rows(values)]
    sample = sample[~np.isnan(sample)]
    least = sample.min(initial=np.inf)
    is_clipped = least > 1 and np.count_nonzero(sample == least) > _FLOOR_SHARE * len(sample)
    return sample[:0] if least < 0 or is_clipped else sample[sample > 0]


def normalise(counts: Floats, titles: Sequence[str]) -> Normalised:
    """log2(1 + count / size factor), for the genes with enough reads in enough samples."""
    if (counts < 0).any():
        raise ValueError("counts cannot be negative; use `counts=False` for values that are normalised already")
    scaled = counts / _size_factors(counts, titles)
    n_needed = max(2, math.ceil(_EXPRESSED_SHARE * len(titles)))
    is_expressed = np.count_nonzero(scaled >= _LEAST_READS, axis=1) >= n_needed
    rule = f"{_LEAST_READS} reads in {counted(n_needed, 'sample')}"
    if np.count_nonzero(is_expressed) < 2:
        raise ValueError(f"no two genes have {rule}; use `counts=False` to score the values as they are")
    scaled += 1
    scaled[~is_expressed] = np.nan
    phrase = (
        "taken for raw counts, so normalised for depth (median of ratios) and log2-transformed; "
        f"{counted(int(np.sum(~is_expressed)), 'barely expressed gene')} filtered out, without {rule}; "
        "`counts=False` keeps the values as they are"
    )
    return Normalised(np.log2(scaled, out=scaled), is_expressed, phrase)


def _size_factors(counts: Floats, titles: Sequence[str]) -> Floats:
    """Each sample's median ratio to the genes' geometric means (Anders and Huber, 2010).

    A sample's total would not do: a few abundant genes that rise would make all others seem to fall together.
    A count of 0 has no logarithm, so the medians are over the genes that have reads in the most samples.
    """
    n_detected = np.count_nonzero(counts > 0, axis=1)
    steady = counts[n_detected >= np.sort(n_detected)[-_FEWEST_GENES:][0].clip(1)]
    logs = np.log(np.where(steady > 0, steady, np.nan))
    if len(empty := np.flatnonzero(2 * np.sum(steady > 0, axis=0) <= len(steady))):
        raise ValueError(
            f"{listed([titles[sample] for sample in empty.tolist()])}: too few genes have reads to tell the depth; "
            "leave such samples out with `exclude=`, or use `counts=False`"
        )
    factors = np.nanmedian(logs - np.nanmean(logs, axis=1, keepdims=True), axis=0)
    return np.asarray(np.exp(factors - factors.mean()))

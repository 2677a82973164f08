"""Tests what differs between groups of samples. docs/guides/studies.md states the method."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from clcluster.core.types import Floats, Integers
from clcluster.workflow.design import FEWEST_SAMPLES, Contrast, Design
from clcluster.workflow.measures import SampleMeasures

SHARE = "share"
FALSE_DISCOVERY_RATE = 0.05
"""What is reported as changed has an adjusted p-value below this."""

_FEWEST_CELLS = 3  # of a population in a sample, for its median or its share above a threshold to count
_FEW_COUNTED = 5


class Findings(NamedTuple):
    """An entry for each test, from the lowest p-value up. The first three are positions."""

    population: Integers
    quantity: Integers
    contrast: Integers
    effect: Floats
    p: Floats
    reference_mean: Floats
    group_mean: Floats
    n_reference: Integers
    n_group: Integers


@dataclass(frozen=True, eq=False)
class GroupComparison:
    design: Design
    quantities: list[str]
    """"share", then the thresholds, and then the markers that were not clustered on."""
    n_shares: int
    """So many of the quantities are shares."""
    values: Floats
    """Subjects x populations x quantities. NaN where a subject has too few cells."""
    findings: Findings
    p_adjusted: Floats
    n_untested: int
    """For lack of samples with enough cells, or of any variation."""

    @classmethod
    def of(
        cls,
        design: Design,
        measures: SampleMeasures,
        is_tested: NDArray[np.bool_],
        thresholds: list[str],
        markers: list[str],
    ) -> Self:
        """`measures` are the subjects'. `markers` are the last of its medians; `is_tested` is for its populations."""
        from scipy.stats import false_discovery_control

        compared = slice(len(design.subject_groups))
        sizes = measures.sizes[compared, :, None].astype(np.float64)
        enough = np.where(sizes >= _FEWEST_CELLS, 1, np.nan)
        counts = np.concatenate([sizes, enough * measures.n_above[compared]], axis=2)
        totals = np.where(np.arange(counts.shape[2]) == 0, sizes.sum(axis=1, keepdims=True), sizes)
        totals = np.where(np.isnan(counts) | (totals == 0), np.nan, totals)
        medians = enough * measures.medians[compared, :, measures.medians.shape[2] - len(markers) :]

        parts = []
        for number, contrast in enumerate(design.contrasts):
            with np.errstate(all="ignore"):  # what cannot be computed is NaN, and is left out below
                tests = np.concatenate(
                    [_test_shares(counts, totals, contrast, design), _test_medians(medians, contrast, design)], axis=2
                )
            population, quantity = np.nonzero(np.isfinite(tests[1]) & is_tested[:, None])
            parts.append([population, quantity, np.full(len(quantity), number), *tests[:, population, quantity]])
        found = Findings(*map(np.concatenate, zip(*parts, strict=True)))
        order = np.lexsort((-np.abs(found.effect), found.p))
        found = Findings._make(column[order] for column in found)
        found = found._replace(n_reference=found.n_reference.astype(np.int64), n_group=found.n_group.astype(np.int64))

        quantities, values = [SHARE, *thresholds, *markers], np.concatenate([counts / totals, medians], axis=2)
        n_untested = int(is_tested.sum()) * len(quantities) * len(design.contrasts) - len(order)
        adjusted = false_discovery_control(found.p) if len(order) else found.p
        return cls(design, quantities, counts.shape[2], values, found, adjusted, n_untested)

    @property
    def method(self) -> str:
        test = f"paired t-tests by {self.design.pair}" if self.design.pair else "Welch's t-tests"
        return (
            f"{test} of each sample's shares, after an arcsine square root, and medians; "
            f"Benjamini-Hochberg correction over all {len(self.p_adjusted):,} tests"
        )

    @property
    def is_changed(self) -> NDArray[np.bool_]:
        return np.asarray(self.p_adjusted < FALSE_DISCOVERY_RATE)


def _test_shares(counts: Floats, totals: Floats, contrast: Contrast, design: Design) -> Floats:
    """The effect is the log2 ratio of the groups' mean shares, with half a cell added to each group."""
    (hits, other_hits), (cells, other_cells) = (_sides(values, contrast, design) for values in (counts, totals))
    pooled = np.nansum([*hits, *other_hits], axis=0) / np.nansum([*cells, *other_cells], axis=0)
    # The arcsine evens out the variance. But on very few cells it is biased by the size of the sample.
    are_few = np.minimum(pooled, 1 - pooled) * np.minimum(_mean(cells), _mean(other_cells)) < _FEW_COUNTED
    shares = hits / cells, other_hits / other_cells
    tested = [np.where(are_few, side, np.arcsin(np.sqrt(side))) for side in shares]
    # Counts that agree by chance, such as 0, 0, 0 against 1, 1, 1, are no more precise than counting is.
    noises = [np.where(are_few, pooled * (1 - pooled), 1 / 4) * _mean(1 / side) for side in (cells, other_cells)]
    means, half = list(map(_mean, shares)), 1 / np.nansum([*cells, *other_cells], axis=0)
    effect = np.log2((means[1] + half) / (means[0] + half))
    return np.array([effect, _p_values(tested, noises, design), *means, *map(_count, shares)])


def _test_medians(medians: Floats, contrast: Contrast, design: Design) -> Floats:
    """The effect is the difference between the groups' means."""
    sides = _sides(medians, contrast, design)
    means = list(map(_mean, sides))
    return np.array([means[1] - means[0], _p_values(sides, [0, 0], design), *means, *map(_count, sides)])


def _sides(values: Floats, contrast: Contrast, design: Design) -> list[Floats]:
    """The reference's values and the group's. A pair that lacks one counts for neither."""
    first, second = values[contrast.reference_subjects], values[contrast.subjects]
    if design.pair is None:
        return [first, second]
    return [np.where(np.isnan(first + second), np.nan, side) for side in (first, second)]


def _p_values(sides: list[Floats], least_variances: list[Any], design: Design) -> Floats:
    """Two-sided. A paired test is Welch's, of the differences against a constant 0."""
    from scipy.stats import ttest_ind_from_stats

    if design.pair is not None:
        sides, least_variances = [sides[1] - sides[0], 0 * sides[0]], [sum(least_variances), 0]
    statistics = []
    for side, least in zip(sides, least_variances, strict=True):
        mean, count = _mean(side), np.where(_count(side) >= FEWEST_SAMPLES, _count(side), np.nan)
        variance = np.nansum(np.square(side - mean), axis=0) / (count - 1)
        statistics += [mean, np.sqrt(np.maximum(variance, least)), count]
    # Without any variation but rounding, there is nothing to judge a difference by.
    varies = statistics[1] + statistics[4] > 1e-6 * np.abs(statistics[0] - statistics[3])
    return np.where(varies, ttest_ind_from_stats(*statistics, equal_var=False).pvalue, np.nan)


def _count(values: Floats) -> Integers:
    return np.asarray(np.count_nonzero(~np.isnan(values), axis=0))


def _mean(values: Floats) -> Floats:
    return np.asarray(np.nansum(values, axis=0) / _count(values))

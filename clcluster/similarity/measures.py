"""The measures by which genes are compared: what each costs, and its checked scorer."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, get_args

import numpy as np

from clcluster.core.choices import Measure, Precision, Reference
from clcluster.core.errors import check_choice
from clcluster.core.types import Floats
from clcluster.runtime import DeviceSelector, Session
from clcluster.runtime.profile import ceil_div
from clcluster.runtime.selfcheck import StageCase, trusted
from clcluster.shards import PRECISIONS, CheckedTable
from clcluster.similarity.correlation import CorrelationScorer
from clcluster.similarity.heuristics import SimilarityHeuristics
from clcluster.similarity.profiles import Profiles
from clcluster.similarity.scorer import BlockScorer
from clcluster.similarity.selfcheck import MAX_CHECKED_STEPS, CorrelationCase, SSSimCase
from clcluster.similarity.sssim_scorer import SSSimScorer, Terms

# The reals that a device may hold for each value: a correlation's has its profile, two fp16 copies, and what gaps need.
_COPIES = {"sssim": 2, "pearson": 4, "spearman": 4, "bicor": 6}


@dataclass(frozen=True)
class ScoreSettings:
    measure: Measure
    device: DeviceSelector = None
    precision: Precision = "auto"
    reference: Reference = "first"
    """SSSim's."""
    signed: bool = True
    """If not, edges and neighbours are chosen by the size of their scores. SSSim's are never negative."""
    shows_progress: bool = False

    def __post_init__(self) -> None:
        check_choice("measure", self.measure, get_args(Measure))
        check_choice("reference", self.reference, get_args(Reference))
        check_choice("precision", self.precision, PRECISIONS)

    @property
    def n_copies(self) -> int:
        return _COPIES[self.measure]

    def strength(self, scores: Floats) -> Floats:
        return scores if self.signed else np.abs(scores)

    def largest_buffer(self, n_samples: int, itemsize: int, lacks_doubles: bool) -> int:
        """In bytes for each gene. Without doubles, a value is loaded as three floats, and is sorted as four."""
        return n_samples * max(2 * itemsize, lacks_doubles * (12 if self.measure == "sssim" else 16))

    def steps_per_pair(self, n_samples: int) -> int:
        """Counted in steps of SSSim's."""
        speed = 1 if self.measure == "sssim" else SimilarityHeuristics.current().correlation_speed
        return ceil_div(n_samples - 1, speed)


def open_scorer(
    session: Session,
    tables: Sequence[CheckedTable],
    settings: ScoreSettings,
    dtype: np.dtype[np.floating],
    side: int,
    resident: bool,
) -> BlockScorer[Any]:
    """For the genes of the first table against those of the last."""
    case: StageCase
    if settings.measure == "sssim":
        by_rms = settings.reference == "rms"
        case = SSSimCase(dtype, min(tables[0].n_features - 1, MAX_CHECKED_STEPS), by_rms)
        kinds: tuple[Any, Any] = partial(Terms, by_rms=by_rms), SSSimScorer
    else:
        case = CorrelationCase(dtype, settings.measure, wide=tables[0].values.dtype != np.float32)
        kinds = partial(Profiles, measure=settings.measure), CorrelationScorer
    with trusted(session, case) as checked:
        genes = [
            kinds[0](checked, name, table, dtype, side, resident) for name, table in zip("XY", tables, strict=False)
        ]
    scorer: BlockScorer[Any] = kinds[1](genes[0], genes[-1])
    return scorer

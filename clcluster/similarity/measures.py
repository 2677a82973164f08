"""The measures by which genes are compared: what each costs, and its checked scorer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, get_args

import numpy as np

from clcluster.core.choices import Measure, Precision, Reference
from clcluster.core.errors import check_choice
from clcluster.core.types import Floats
from clcluster.core.validation import naming
from clcluster.runtime import DeviceSelector, Session
from clcluster.runtime.profile import ceil_div
from clcluster.runtime.selfcheck import trusted
from clcluster.shards import PRECISIONS, CheckedTable
from clcluster.similarity.correlation import CorrelationScorer
from clcluster.similarity.heuristics import SimilarityHeuristics
from clcluster.similarity.profiles import Profiles
from clcluster.similarity.scorer import BlockScorer, Panels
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

    def prepare(kind: Callable[..., Panels], checked: Session, variant: Any) -> tuple[Panels, Panels]:
        prepared = []
        for name, table in zip("XY", tables, strict=False):
            with naming(name):
                prepared.append(kind(checked, name, table, dtype, side, resident, variant))
        return prepared[0], prepared[-1]

    if settings.measure == "sssim":
        n_steps, by_rms = min(tables[0].n_features - 1, MAX_CHECKED_STEPS), settings.reference == "rms"
        with trusted(session, SSSimCase(dtype, n_steps, by_rms)) as checked:
            return SSSimScorer(*prepare(Terms, checked, by_rms))

    wide = tables[0].values.dtype != np.float32
    with trusted(session, CorrelationCase(dtype, settings.measure, wide, has_gaps=False)) as checked:
        rows, columns = prepare(Profiles, checked, settings.measure)
    if rows.n_gaps.any() or columns.n_gaps.any():
        with trusted(checked, CorrelationCase(dtype, settings.measure, wide, has_gaps=True)) as checked:
            rows.session = columns.session = checked
    return CorrelationScorer(rows, columns)

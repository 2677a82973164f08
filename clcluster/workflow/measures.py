"""What is measured of each population in each sample: its size, its medians, and its cells beyond thresholds."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from clcluster.core.types import Floats, Integers
from clcluster.io.curves import forward
from clcluster.io.source import naming
from clcluster.summaries import Level, Populations, summarise
from clcluster.workflow.decoding.rows import StudyRows, transformed_on_device
from clcluster.workflow.gating.events import require_within_reach
from clcluster.workflow.gating.syntax import Interval

if TYPE_CHECKING:
    from clcluster.workflow.study import Study


@dataclass(frozen=True)
class Threshold:
    name: str
    """Such as "CD69>1500"."""
    marker: int
    """Among the study's `markers`."""
    level: float
    """On the scale of the prepared values."""
    is_included: bool

    @classmethod
    def of(cls, text: str, study: "Study") -> Self:
        if not (interval := Interval.of(text)) or interval.high != np.inf:
            raise ValueError(f"`above=` {text!r} is not a marker and a threshold, as in 'CD69 > 1500'")
        marker = study.find_marker(interval.channel, "`above=`")
        rows, curve, low = (
            study.rows if marker < len(study.titles) else study.other_rows,
            study.curves[marker],
            interval.low,
        )
        if curve is None:
            with naming("`above=`"):
                require_within_reach(interval.channel, np.array([low]), np.asarray(study.marker_values(marker)))
        # It goes the way of the values, so that one which equals the threshold still does so.
        is_decoded = isinstance(rows, StudyRows)
        level = transformed_on_device(curve, low) if is_decoded else forward(curve, np.array([low], rows.dtype))[0]
        name = f"{study.markers[marker]}{'>=' if interval.holds_low else '>'}{interval.low:.12g}"
        return cls(name, marker, float(level), interval.holds_low)


@dataclass(frozen=True, eq=False)
class SampleMeasures:
    """Each array is samples x populations, and then markers or thresholds. What a sample lacks is NaN."""

    populations: Populations
    """Of all samples together, in the columns that were clustered on."""
    sizes: Integers
    medians: Floats
    n_above: Floats

    @classmethod
    def of(cls, study: "Study", labels: Integers, samples: Integers | None, n_samples: int) -> Self:
        """`samples` has a number from 0 for each of the study's rows, unless there is only one."""
        markers, first = np.array([threshold.marker for threshold in study.thresholds], int), 0
        each, n_above = [], dict[int, Integers]()
        for rows in (rows for rows in (study.rows, study.other_rows) if rows.size):
            own = np.flatnonzero((first <= markers) & (markers < first + rows.shape[1])).tolist()
            levels = [
                Level(markers[n] - first, study.thresholds[n].level, study.thresholds[n].is_included) for n in own
            ]
            each.append(summarise(rows, labels, samples, n_samples, levels))
            n_above.update(zip(own, np.moveaxis(each[-1].n_above, 2, 0), strict=True))
            first += rows.shape[1]
        medians = np.concatenate([summary.medians for summary in each], axis=2)
        counts = np.where(np.isnan(medians[..., markers]), np.nan, 0)
        for number, found in n_above.items():
            counts[..., number] += found
        return cls(each[0].populations, each[0].sizes, medians, counts)

    @property
    def shares_above(self) -> Floats:
        """Of the population's events in that sample."""
        return np.asarray(self.n_above / self.sizes[..., None])

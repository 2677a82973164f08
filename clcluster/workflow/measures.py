"""What is measured of each population in each sample: its size, its medians, and its cells beyond thresholds."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from clcluster.core.types import Floats, Integers
from clcluster.estimator.populations import Populations
from clcluster.io.curves import forward
from clcluster.io.source import naming
from clcluster.workflow import distributed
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
        if study.curves[marker] is None:
            with naming("`above=`"):
                require_within_reach(
                    interval.channel, np.array([interval.low]), np.asarray(study.marker_values(marker))
                )
        # In the values' own type, so that one which equals the threshold still does so.
        level = forward(study.curves[marker], np.array([interval.low], study.marker_values(marker).dtype))[0]
        name = f"{study.markers[marker]}{'>=' if interval.holds_low else '>'}{interval.low:.12g}"
        return cls(name, marker, float(level), interval.holds_low)


@dataclass(frozen=True, eq=False)
class SampleMeasures:
    """Each array is samples x populations, and then markers or thresholds. What a sample lacks is NaN."""

    sizes: Integers
    medians: Floats
    n_above: Floats

    @classmethod
    def of(cls, study: "Study", populations: Integers, samples: Integers, shape: tuple[int, int]) -> Self:
        """`populations` and `samples` have a number from 0 for each of the study's rows."""
        cells = samples * np.int64(shape[1]) + populations
        sizes = np.bincount(cells, minlength=shape[0] * shape[1])
        of = distributed.populations_of if study.on_dask else Populations.of
        found = np.hstack([of(values, cells).medians for values in (study.values, study.other_values) if values.size])
        medians = np.full((len(sizes), found.shape[1]), np.nan, found.dtype)
        medians[sizes > 0] = found
        n_above = np.zeros((len(sizes), len(study.thresholds)))
        for counts, threshold in zip(n_above.T, study.thresholds, strict=True):
            values = np.asarray(study.marker_values(threshold.marker))
            is_above = values >= threshold.level if threshold.is_included else values > threshold.level
            counts += np.where(np.isnan(medians[:, threshold.marker]), np.nan, np.bincount(cells, is_above, len(sizes)))
        return cls(sizes.reshape(shape), medians.reshape(*shape, -1), n_above.reshape(*shape, len(study.thresholds)))

    @property
    def shares_above(self) -> Floats:
        """Of the population's events in that sample."""
        return np.asarray(self.n_above / self.sizes[..., None])

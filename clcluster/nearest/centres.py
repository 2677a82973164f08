"""Sets of centres, on the host or on a device, and the rule by which a row finds its nearest."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from clcluster.core.choices import Metric
from clcluster.runtime.profile import ceil_div
from clcluster.shards import Shard, Shards

_SCALING_CENTRES, _SCALING_ROWS = 256, 64
_TYPICAL_LENGTH = 64  # fp16 then holds lengths a thousand times greater, and 2^31 times smaller


@dataclass(frozen=True)
class SearchScaling:
    """The origin and scale of the approximate argmin. A poor choice makes a search slower, but never wrong."""

    points: NDArray[np.floating]
    """A few typical rows or centres."""

    @classmethod
    def of_rows(cls, shards: Shards) -> Self:
        """For a fit, whose start can lie anywhere."""
        rows = shards.take(shards.table.spaced_rows(_SCALING_ROWS))
        return cls(np.where(np.abs(rows) < np.finfo(np.float32).max, rows, 0))

    @cached_property
    def origin(self) -> NDArray[np.float64]:
        return np.asarray(self.points.mean(axis=0, dtype=np.float64))

    @cached_property
    def scale(self) -> float:
        """A power of two that brings a typical distance from the origin to a size that suits fp16."""
        spread = np.sqrt(np.square(self.points - self.origin).sum(axis=1).mean())
        return 2.0 ** int(np.clip(np.log2(_TYPICAL_LENGTH / (spread or 1)), -100, 100))


@dataclass(frozen=True)
class Centres:
    values: NDArray[np.floating] | cl.Buffer
    """Sets x centres x features. Each set is searched by itself. A buffer is of the shard's device and type."""
    n_sets: int
    n_centres: int
    scaling: SearchScaling
    metric: Metric
    ties_last: bool
    """Whether a tie goes to the last centre, and not to the first."""

    @classmethod
    def of(cls, values: NDArray[np.floating], metric: Metric = "euclidean", ties_last: bool = False) -> Self:
        """From one set, or an array of several."""
        sets = values.reshape(-1, *values.shape[-2:])
        scaling = SearchScaling(sets[0, :: ceil_div(sets.shape[1], _SCALING_CENTRES)])
        return cls(sets, len(sets), sets.shape[1], scaling, metric, ties_last)

    def buffer(self, shard: Shard) -> cl.Buffer:
        if isinstance(self.values, cl.Buffer):
            return self.values
        return shard.session.write("searched centres", self.values.astype(shard.dtype, copy=False))

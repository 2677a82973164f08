"""What gates measure of a file's events."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray

from clcluster.io import Table
from clcluster.io.fcs.channel_names import channel_role
from clcluster.io.fcs.channels import is_cytometry
from clcluster.io.fcs.cofactors import usual_cofactor
from clcluster.io.fcs.spillover import records_spill
from clcluster.io.fcs.treatment import TRANSFORMED_LIMIT
from clcluster.io.names import is_time
from clcluster.io.selection.columns import find_channel
from clcluster.io.transforms import unmix

Numbers = NDArray[np.float64]
Mask = NDArray[np.bool_]

KNOTS = np.sinh(np.linspace(-26, 26, 8193)) / 1000
"""The linear values at which a gate's scale is tabulated: from -1e8 to 1e8, each 0.6% beyond the last."""


@dataclass(frozen=True, eq=False)
class Axis:
    """One measurement of each event, on a linear scale."""

    channel: str
    compensation: Literal["study", "own", "none"] | tuple[list[str], Numbers] = "study"
    """As the study's values are compensated; by the file's own matrix; not at all; or as this sum of detectors."""
    scale: Numbers | None = None
    """Where the `KNOTS` lie on the axis on which the gate was drawn, if that was not linear."""
    over: "tuple[Axis, float, float, float] | None" = None
    """With (y, a, b, c), the measurement is the ratio a (x - b) / (y - c)."""

    @property
    def title(self) -> str:
        return self.channel if self.over is None else f"{self.channel} / {self.over[0].channel}"

    def linear(self, places: Numbers) -> Numbers:
        """The inverse of `placed`."""
        if self.scale is None:
            return places
        return np.interp(places, self.scale[np.isfinite(self.scale)], KNOTS[np.isfinite(self.scale)])

    def placed(self, values: Numbers) -> Numbers:
        return values if self.scale is None else np.interp(values, KNOTS, self.scale)


@dataclass(frozen=True, eq=False)
class Events:
    """One table, at each stage of its preparation."""

    as_read: Table
    named: Table
    """With the panel's markers."""
    compensate: Callable[[Table], Table]
    """Any compensation that the study applies."""
    came_compensated: bool
    came_transformed: bool
    verdicts: dict[object, Mask] = field(default_factory=dict)
    """By shape, the events inside it, where a device has found them."""

    def __len__(self) -> int:
        return len(self.named.values)

    def take_rows(self, rows: NDArray[np.bool_] | NDArray[np.intp]) -> Self:
        as_read = self.as_read.take_rows(rows)
        named = as_read if self.named is self.as_read else self.named.take_rows(rows)
        return replace(self, as_read=as_read, named=named, verdicts={})

    def with_values(self, values: Numbers) -> Self:
        """Other events, of the same channels."""
        return replace(
            self, as_read=self.as_read.with_values(values), named=self.named.with_values(values), verdicts={}
        )

    @cached_property
    def compensated(self) -> Table:
        return self.compensate(self.named)

    def measure(self, axis: Axis) -> Numbers:
        if isinstance(axis.compensation, str) or self.came_compensated:
            table = self.compensated if axis.compensation == "study" else self.named
            values = self._column(self._by_own_matrix if axis.compensation == "own" else table, axis.channel)
        else:
            values = np.zeros(len(self))
            for detector, weight in zip(*axis.compensation, strict=True):
                values += weight * self._column(self.named, detector)
        if is_time(axis.channel) and axis.compensation != "study":  # other programs count it in seconds
            values *= float(self.named.keywords.get("$TIMESTEP") or 1)
        if axis.over is None:
            return values
        below, factor, above_offset, below_offset = axis.over
        with np.errstate(divide="ignore", invalid="ignore"):
            return factor * (values - above_offset) / (self.measure(below) - below_offset)

    def is_dye(self, channel: str) -> bool:
        """Whether the channel is of the kind that is transformed: a cytometer's, and not its time or scatter."""
        position, table = find_channel(self.named, channel), self.named
        role = channel_role(table.columns[position], table.markers[position] if table.markers else "")
        return role not in ("time", "scatter", "instrument", "derived") and is_cytometry(table)

    def cofactor(self, channel: str) -> float | None:
        """That of the arcsinh scale on which a person would look at the channel, or None for its own."""
        if self.came_transformed or not self.is_dye(channel):
            return None
        return usual_cofactor(self.named, [find_channel(self.named, channel)])[0]

    @cached_property
    def _by_own_matrix(self) -> Table:
        return unmix(self.named, None) if records_spill(self.named) and not self.came_compensated else self.named

    def _column(self, table: Table, channel: str) -> Numbers:
        column = table.take([find_channel(self.named, channel)])
        column.require_numbers()
        return np.array(column.values[:, 0], np.float64)


def require_within_reach(channel: str, thresholds: Numbers, values: Numbers) -> None:
    """Refuse thresholds in linear units for values that came transformed: all events would lie on one side."""
    largest, farthest = np.nanmax(np.abs(values), initial=0), np.max(np.abs(thresholds), initial=0)
    if largest < TRANSFORMED_LIMIT < farthest / 2:
        raise ValueError(
            f"{channel} is transformed already and stays within {largest:.3g}, so {farthest:.3g} is in other units; "
            "give the raw file, or numbers on this scale"
        )

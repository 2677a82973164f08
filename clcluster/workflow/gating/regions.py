"""Gates, and the regions that they keep. A model's file holds their fields: see docs/reference/model-format.md."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from clcluster.estimator.fitted import new_labels, with_dropped
from clcluster.estimator.metaclusters import regroup
from clcluster.estimator.tables import prepare_table
from clcluster.io.table import row_blocks
from clcluster.workflow.gating.events import Axis, Events, Mask, Numbers, require_within_reach


class Region(ABC):
    @abstractmethod
    def contains(self, events: Events) -> Mask:
        """For each event, whether it lies inside."""

    @property
    def shapes(self) -> "list[Shape]":
        """Those that it is made of."""
        return []


@dataclass(frozen=True, eq=False)
class Gate:
    """A step that keeps some events. `Clustering.population` returns one, and `read_study` takes it."""

    name: str
    """What reports call it."""
    region: Region

    def __repr__(self) -> str:
        return f"<Gate {self.name}>"


@dataclass(frozen=True, eq=False)
class Shape(Region):
    """Its coordinates are places on the scales of its axes. An event with a missing value is outside."""

    axes: list[Axis]

    @property
    def shapes(self) -> "list[Shape]":
        return [self]

    def contains(self, events: Events) -> Mask:
        if (found := events.verdicts.get(self)) is not None:
            return found
        points = self.measure(events)
        for axis, values, marks in zip(self.axes, points.T, self._marks(), strict=True):
            if events.came_transformed and events.is_dye(axis.channel):
                require_within_reach(axis.channel, axis.linear(marks[np.isfinite(marks)]), values)
        return self.holds(points)

    def measure(self, events: Events) -> Numbers:
        """Events x axes, in linear units."""
        return np.array([events.measure(axis) for axis in self.axes]).T

    def holds(self, points: Numbers) -> Mask:
        inside = np.empty(len(points), bool)
        for rows in row_blocks(points):
            places = [axis.placed(column) for axis, column in zip(self.axes, points[rows].T, strict=True)]
            with np.errstate(invalid="ignore", over="ignore"):
                inside[rows] = self._holds(np.array(places))
        return inside

    @abstractmethod
    def _holds(self, places: Numbers) -> Mask:
        """`places` is axes x events."""

    @abstractmethod
    def _marks(self) -> Numbers:
        """For each axis, the coordinates that define the shape."""


@dataclass(frozen=True, eq=False)
class Box(Shape):
    """low <= x < high on every axis, as in Gating-ML."""

    lows: list[float]
    highs: list[float]

    def _holds(self, places: Numbers) -> Mask:
        return np.asarray(((places >= np.c_[self.lows]) & (places < np.c_[self.highs])).all(axis=0))

    def _marks(self) -> Numbers:
        return np.column_stack([self.lows, self.highs])


@dataclass(frozen=True, eq=False)
class Polygon(Shape):
    """An event is inside if it lies on an edge, or if a ray from it crosses an odd number of them."""

    vertices: Numbers

    def _holds(self, places: Numbers) -> Mask:
        x, y = places
        inside, on_edge = np.zeros(len(x), bool), np.zeros(len(x), bool)
        for (x0, y0), (x1, y1) in zip(self.vertices, np.roll(self.vertices, -1, axis=0), strict=True):
            side = (x1 - x0) * (y - y0) - (y1 - y0) * (x - x0)  # positive to the left of the edge
            inside ^= ((y0 <= y) != (y1 <= y)) & (side * (y1 - y0) > 0)
            if len(level := np.flatnonzero(side == 0)):
                on_edge[level] |= (x[level] - x0) * (x[level] - x1) + (y[level] - y0) * (y[level] - y1) <= 0
        return inside | on_edge

    def _marks(self) -> Numbers:
        return self.vertices.T


@dataclass(frozen=True, eq=False)
class Ellipsoid(Shape):
    """The squared Mahalanobis distance from the centre is at most 1."""

    centre: Numbers
    covariance: Numbers

    def _holds(self, places: Numbers) -> Mask:
        gaps = places - self.centre[:, None]
        return np.asarray((gaps * (np.linalg.inv(self.covariance) @ gaps)).sum(axis=0) <= 1)

    def _marks(self) -> Numbers:
        return self.centre[:, None]


@dataclass(frozen=True, eq=False)
class Combination(Region):
    """The events that lie in all, any or none of the parts."""

    rule: Literal["all", "any", "none"]
    parts: list[Region]

    @property
    def shapes(self) -> list[Shape]:
        return [shape for part in self.parts for shape in part.shapes]

    def contains(self, events: Events) -> Mask:
        each = np.array([part.contains(events) for part in self.parts])
        return np.asarray(each.all(axis=0) if self.rule == "all" else each.any(axis=0) ^ (self.rule == "none"))


@dataclass(frozen=True, eq=False)
class EarlierPopulation(Region):
    """The events to which a fitted model, after its own gates and steps, gives one of these labels."""

    model: Any
    labels: list[int]

    def contains(self, events: Events) -> Mask:
        prepared, steps = prepare_table(events.as_read, self.model)
        if not len(prepared.table.values):
            return np.zeros(len(events), bool)
        labels = new_labels(self.model, prepared.named)
        labels = labels if steps.metaclusters is None else regroup(labels, steps.metaclusters)
        return np.isin(with_dropped(labels, prepared.dropped), self.labels)


@dataclass(frozen=True, eq=False)
class Adjusted(Region):
    """What a model keeps of a workspace's gate that was drawn differently for each file."""

    def contains(self, events: Events) -> Mask:
        raise ValueError(
            "it differed between the model's own files, so it cannot be repeated; "
            'give this file\'s workspace with `gate=`, or skip the gates with `gate="none"`'
        )

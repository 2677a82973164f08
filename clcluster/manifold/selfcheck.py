"""A plain reference for one step of the descent, which is checked before its first use on a device."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from clcluster.core.progress import silent
from clcluster.core.types import Doubles
from clcluster.manifold.graph import GraphWork, directed_graph
from clcluster.manifold.points import Points
from clcluster.runtime import Session
from clcluster.runtime.selfcheck import StageCase

if TYPE_CHECKING:
    from clcluster.manifold.layout import Descent

_N_POINTS, _N_EDGES = 77, 3
_A, _B, _RATE = 1.5, 0.9, 0.5


@dataclass(frozen=True)
class DescentCase(StageCase):
    """The reference draws nothing: a point must end where one of its edges and one other point would take it."""

    stage, folder = "UMAP step", "manifold"

    n_components: int
    descent: type["Descent"] = field(repr=False)

    def check(self, session: Session) -> None:
        rng, work = np.random.default_rng(0), GraphWork(session, self.n_components)
        start = (rng.normal(size=(_N_POINTS, self.n_components)) * 2 / self.n_components**0.5).astype(np.float32)
        ends = (np.arange(_N_POINTS)[:, None] + rng.integers(1, _N_POINTS, (_N_POINTS, _N_EDGES))) % _N_POINTS
        weights = session.write("memberships", np.ones(ends.shape, np.float32))
        graph = directed_graph(work, session.write("neighbours", ends.astype(np.int32)), weights, _N_POINTS, _N_EDGES)
        points = Points(work, "points", _N_POINTS)
        points.write(start)
        self.descent(_A, _B, 1, 1, 2, 1, _RATE, 0).take_steps(work, graph, points, None, 1, silent)
        found = session.read(points.now, (self.n_components, points.pitch), np.float32).T[:_N_POINTS]

        places = start.astype(np.float64)
        pulled = _pull(_pull(places[:, None], places[ends]), places[ends])[:, :, None]
        misses = np.abs(_push(pulled, places) - found[:, None, None]).max(axis=3).min(axis=(1, 2))
        self.expect("points", misses, 0, 20)  # the kernel's powers have four digits


def _pull(points: Doubles, others: Doubles) -> Doubles:
    squares = np.square(points - others).sum(axis=-1, keepdims=True)
    strength = -2 * _A * _B * squares ** (_B - 1) / (1 + _A * squares**_B)
    return np.asarray(points + _RATE * (strength * (points - others)).clip(-4, 4))


def _push(points: Doubles, others: Doubles) -> Doubles:
    squares = np.square(points - others).sum(axis=-1, keepdims=True)
    strength = 2 * _B / ((0.001 + squares) * (1 + _A * squares**_B))
    return np.asarray(points + _RATE * (strength * (points - others)).clip(-4, 4))

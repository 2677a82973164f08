"""The epochs that move the points. kernels_cl/manifold/move_points.cl has the forces.

In the published method an edge is visited in proportion to its weight, so a row with more weight takes more steps. Here
every row takes as many steps in an epoch as the typical one. That scales all the forces on a point alike, so it comes
to rest where it would have, and every work-item has the same work.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.optimize import curve_fit

from clcluster.core.progress import Report
from clcluster.core.types import Doubles
from clcluster.manifold.graph import Graph, GraphWork
from clcluster.manifold.points import Points
from clcluster.manifold.selfcheck import DescentCase
from clcluster.runtime import SEGMENT
from clcluster.runtime.profile import ceil_div
from clcluster.runtime.selfcheck import trusted

_UNION_GAIN = 1.5  # about how much the union of both directions adds to a row's weights
_WORK_PER_FORCE = 40  # in multiply-adds, for each component


@dataclass(frozen=True)
class Descent:
    a: float
    b: float
    repulsion: float
    n_negatives: int
    n_neighbors: int
    n_epochs: int
    learning_rate: float
    seed: int

    def run(self, work: GraphWork, graph: Graph, points: Points, fixed: Points | None, report: Report) -> None:
        """The graph leads to the `fixed` points, if there are any, and otherwise to the points themselves."""
        with trusted(work.session, DescentCase(work.dtype, work.n_features, Descent)) as session:
            per_epoch = round(_UNION_GAIN * math.log2(self.n_neighbors))
            self.take_steps(GraphWork(session, work.n_features), graph, points, fixed, per_epoch, report)

    def take_steps(
        self, work: GraphWork, graph: Graph, points: Points, fixed: Points | None, per_epoch: int, report: Report
    ) -> None:
        others, n_steps = fixed or points, per_epoch * self.n_epochs
        forces = (self.a, self.b, self.repulsion, self.n_negatives, self.seed)
        work_per_row = (2 + self.n_negatives) * _WORK_PER_FORCE * work.n_features
        per_launch = SEGMENT * work.profile.segments_per_launch(work.dtype, work_per_row)
        kernel = work.session.kernel("manifold/move_points", work.dtype, n_components=work.n_features)
        per_group = kernel.group_size * (1 if work.profile.gpu else work.profile.vector_width(work.dtype))
        for step in range(n_steps):
            if step % per_epoch == 0:
                report("Laying out", step // per_epoch, self.n_epochs)
                work.session.throttle()
            rate = self.learning_rate * (1 - step / n_steps)
            places = (points.now, points.pitch, others.now, others.n, others.pitch, fixed is not None)
            for first in range(0, points.n, per_launch):
                end = min(first + per_launch, points.n)
                given = (*graph, first, end, *places, *forces, step % 2**32, rate, points.spare)
                kernel(work.session.queue, ceil_div(end - first, per_group), *given)
            points.swap()
        report("Laying out", self.n_epochs, self.n_epochs)


def fit_curve(min_dist: float, spread: float) -> tuple[float, float]:
    """The a and b for which 1 / (1 + a d^2b) is nearest to 1 up to min_dist, and to a decay over `spread` beyond it."""

    def curve(d: Doubles, a: float, b: float) -> Doubles:
        return np.asarray(1 / (1 + a * d ** (2 * b)))

    d = np.linspace(0, 3, 300)[1:]  # in units of the spread, where the fit always starts near its answer
    a, b = curve_fit(curve, d, np.exp(-np.maximum(d - min_dist / spread, 0)))[0]
    return float(a / spread ** (2 * b)), float(b)

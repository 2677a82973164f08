"""The points of an embedding on the device."""

import numpy as np
import pyopencl as cl

from clcluster.core.types import Floats
from clcluster.manifold.graph import GraphWork
from clcluster.runtime.profile import round_up

_PACK = 16


class Points:
    """Stored component after component, `pitch` apart. A kernel reads `now` and writes `spare`, which then swap."""

    def __init__(self, work: GraphWork, name: str, n: int) -> None:
        self.n, self.pitch, self._work = n, round_up(n, _PACK), work
        size = work.n_features * self.pitch
        self.now: cl.Buffer = work.zeros(name, size)
        self.spare: cl.Buffer = work.zeros(f"other {name}", size)

    def swap(self) -> None:
        self.now, self.spare = self.spare, self.now

    def write(self, embedding: Floats) -> None:
        """From an array with a row for each point."""
        padded = np.zeros((self._work.n_features, self.pitch), np.float32)
        padded[:, : self.n] = embedding.T
        cl.enqueue_copy(self._work.session.queue, self.now, padded, is_blocking=False).wait()

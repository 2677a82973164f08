"""Label each row with its nearest centre."""

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from clcluster.runtime import SEGMENT
from clcluster.runtime.profile import ceil_div
from clcluster.shards import Block, Shard


class NearestSearch:
    """One set of centres, ready on a shard's device."""

    def __init__(self, shard: Shard, centres: NDArray[np.floating]) -> None:
        self._session, self._n_features = shard.session, shard.n_features
        profile = self._session.profile
        pack = 8 if profile.gpu or profile.many_registers else 4
        self._n_packs = ceil_div(len(centres), pack)
        # The last pack is filled with copies of the last centre, which lose every tie.
        members = np.minimum(np.arange(self._n_packs * pack), len(centres) - 1).reshape(-1, pack)
        self._centres = self._session.write("packed centres", centres[members].transpose(0, 2, 1).astype(shard.dtype))
        self._kernel = self._session.kernel("nearest/nearest", shard.dtype, pack=pack)
        self.work_per_row = 2 * members.size * shard.n_features

    def labels(self, chunk: Block) -> cl.Buffer:
        """An int for each row of the chunk, padding included. Valid until the next call."""
        labels = self._session.buffer("labels", chunk.n_segments * SEGMENT * 4)
        rows = (chunk.values, chunk.first_segment, self._n_features)
        self._kernel(self._session.queue, chunk.n_segments, *rows, self._centres, self._n_packs, labels)
        return labels

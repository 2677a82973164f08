"""Read rows back from their blocks, by the layout that templates/rows.mako describes."""

import numpy as np

from clcluster import GaussianMixture
from clcluster.runtime import SEGMENT
from clcluster.shards import check_table, open_shards


def shards_of(X, sample_weight=None, precision="auto", frame=None):
    return open_shards(check_table(GaussianMixture(), X, sample_weight, fitted=False), None, precision, frame=frame)


def read_blocks(shard):
    """The shard's rows, with their weights as a last column. Checks that the padding is zeros."""
    session, parts = shard.session, []
    tile = session.profile.tile_vectors * session.profile.vector_width(shard.dtype)
    for block in shard.blocks():
        padded = block.n_segments * SEGMENT
        tiles = session.read(block.values, (padded // tile, shard.n_features, tile), shard.dtype)
        weights = session.read(block.weights, padded, shard.dtype)
        rows = np.column_stack([tiles.transpose(0, 2, 1).reshape(padded, -1), weights])
        assert not rows[block.n_rows :].any()
        parts.append(rows[: block.n_rows])
    return np.concatenate(parts)


def on_device(X, sample_weight=None, precision="auto"):
    """The rows and the weights that the kernels see."""
    with shards_of(X, sample_weight, precision) as shards:
        rows = np.concatenate(shards.each(read_blocks))
    return rows[:, :-1], rows[:, -1]

"""Where the rows are: held on a device, streamed through one, split over several, or on Dask workers."""

from clcluster.shards.blocks import Block
from clcluster.shards.placement import open_shards
from clcluster.shards.shard import Shard
from clcluster.shards.shards import Shards
from clcluster.shards.table import PRECISIONS, Table, check_table, choose_dtype, record_features

__all__ = [
    "PRECISIONS",
    "Block",
    "Shard",
    "Shards",
    "Table",
    "check_table",
    "choose_dtype",
    "open_shards",
    "record_features",
]

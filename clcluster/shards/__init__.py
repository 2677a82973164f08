"""Where the rows are: resident on a device, streamed through one, or split over several."""

from clcluster.shards.blocks import Block
from clcluster.shards.shard import Shard
from clcluster.shards.shards import Shards, open_shards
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

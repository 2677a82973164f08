"""Where the rows are: held on a device, streamed through one, split over several, or on Dask workers."""

from clcluster.shards.blocks import Block
from clcluster.shards.framing import (
    PRECISIONS,
    centres_of,
    choose_dtype,
    choose_frame,
    frame_of,
    plain_frame,
    record_frame,
)
from clcluster.shards.shard import Shard
from clcluster.shards.shards import Shards, open_shards
from clcluster.shards.survey import Survey
from clcluster.shards.table import CheckedTable, check_table, record_features

__all__ = [
    "PRECISIONS",
    "Block",
    "CheckedTable",
    "Shard",
    "Shards",
    "Survey",
    "centres_of",
    "check_table",
    "choose_dtype",
    "choose_frame",
    "frame_of",
    "open_shards",
    "plain_frame",
    "record_features",
    "record_frame",
]

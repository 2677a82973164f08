"""The sizes of the blocks in which tables are read. They bound the memory in use, and never change a value."""

from dataclasses import dataclass

from clcluster.core.heuristics import Heuristics


@dataclass(frozen=True)
class IOHeuristics(Heuristics):
    use_arrow: bool = True  # for text. Without it, every file goes through the slower parser that knows line numbers
    text_block_characters: int = 1 << 23  # tidied at once: enough to keep several of Arrow's threads busy
    line_block_cells: int = 1 << 18  # held as Python strings, of about 60 bytes each, by the slower parser
    row_block_cells: int = 1 << 20  # in a temporary copy of some rows, whose file may be larger than memory
    mapped_window_bytes: int = 64 << 20  # of an FCS file at a time, while events are picked from all over it
    transpose_block_cells: int = 1 << 17  # such a block is written once for each column, and should stay in the cache
    parquet_batch_cells: int = 1 << 22  # decoded at once
    parquet_part_cells: int = 1 << 24  # read by one task on a Dask cluster

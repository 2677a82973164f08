"""From which size a summary is the device's work, and in what pieces it is done."""

from dataclasses import dataclass

from clcluster.core.heuristics import Heuristics


@dataclass(frozen=True)
class SummaryHeuristics(Heuristics):
    device_min_bytes: int = 32 << 20  # of an array. NumPy is through a smaller one before a kernel is built
    written_rows: int = 1 << 18  # whose groups are numbered and sent at a time, so that they stay in the cache
    max_counters: int = 1 << 20  # of the sort, which has one for each run of rows and each cell
    key_scratch_scale: int = 16  # times the usual scratch, for keys: on a GPU, and wherever rows are not held
    host_cells: int = 1 << 27  # values that the host fetches at a time, as from a Dask cluster: a gigabyte of doubles

"""How much of a large job's data this process holds at once."""

from dataclasses import dataclass

from clcluster.core.heuristics import Heuristics


@dataclass(frozen=True)
class WorkflowHeuristics(Heuristics):
    median_fetch_cells: int = 1 << 27
    """Values fetched from a Dask cluster at a time, to take medians: a gigabyte of doubles."""
    picture_cells: int = 1 << 25
    """Values fetched from a Dask cluster for the pictures."""
    matrix_memory_share: float = 0.5
    """A score matrix that needs more than this share of the free memory is filled on disk."""

"""How much of a large job's data this process holds at once."""

from dataclasses import dataclass

from clcluster.core.heuristics import Heuristics


@dataclass(frozen=True)
class WorkflowHeuristics(Heuristics):
    device_min_bytes: int = 32 << 20
    """FCS files that have as much in all are prepared on the device. For less, building its kernels would not pay."""
    picture_cells: int = 1 << 25
    """Values fetched from a Dask cluster for the pictures."""
    matrix_memory_share: float = 0.5
    """A score matrix that needs more than this share of the free memory is filled on disk."""

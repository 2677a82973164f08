"""The sizes that choose how an RBM's updates are launched. tiling.py chooses the GEMM's tiles from the profile."""

from dataclasses import dataclass

from clcluster.core.heuristics import Heuristics


@dataclass(frozen=True)
class RBMHeuristics(Heuristics):
    max_staged_bytes: int = 16 << 20  # of batches staged at once, so that a GPU's L2 cache still holds them when used
    max_staged_passes: int = 1024  # launches queued for those batches, so that Ctrl-C acts soon

    # Up to this work in an update, in multiply-adds x bytes of a real, one CPU core beats launches that wake them all.
    fused_max_work_per_core: int = 4 << 20
    fused_max_cores: int = 12  # more cores make a launch no slower

    mma_double_work_items: int = 256  # on matrix units in double precision, a compute unit has registers for no more

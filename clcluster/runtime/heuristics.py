"""The runtime's thresholds. Those that follow a device's size are in its Profile."""

from dataclasses import dataclass

from clcluster.core.heuristics import Heuristics


@dataclass(frozen=True)
class RuntimeHeuristics(Heuristics):
    max_spare_bytes_gpu: int = 512 << 20
    max_spare_bytes_cpu: int = 128 << 20
    """Buffers that are kept for the next call. On a GPU, making and freeing them can take longer than a small fit."""
    pinned_min_bytes: int = 256 << 10
    """A smaller transfer uses no pinned memory, which would cost more than it saves."""
    threaded_min_bytes: int = 1 << 20
    """A smaller copy is made by the calling thread."""
    max_piece_bytes: int = 8 << 20
    """A transfer is cut into pieces of at most this size, so that copying one overlaps with sending another."""
    work_per_unit: int = 10**9
    """The multiply-adds of one launch, for each full-size compute unit: about 5 ms at a GPU's peak. Kernels can be
    tens of times slower than that, and Windows resets a GPU whose launch takes 2 seconds."""
    long_launch_factor: int = 8
    slow_doubles_factor: int = 32
    """Consumer GPUs run doubles 16 to 64 times slower than single."""
    cpu_speed_factor: float = 1 / 3
    """Beside a GPU, a CPU reaches about half of what its arithmetic promises, and it also has that GPU to feed."""
    outline_pocl_versions: tuple[str, ...] = ("3", "4", "5", "6")
    """The major versions that get quirks/outline.mako. The seventh inlines the body again."""
    short_header_pocl_versions: tuple[str, ...] = ("3", "4", "5", "6", "7")
    """The major versions that get quirks/pocl_header.py."""
    fork_timeout_seconds: float = 5.0
    """In a forked process, a driver whose queue stands still for this long is taken to be dead."""
    n_builders: int | None = None
    """The processes that build kernels ahead. By default, as many as the following and the cores allow."""
    max_builders: int = 6
    memory_per_builder: int = 3 << 30
    """A GPU has a builder for each so many of its bytes. A context takes a few hundred megabytes."""
    builder_idle_seconds: float = 2.0
    build_wait_seconds: float = 60.0
    """A builder that takes longer over one kernel is taken to hang."""
    timing_runs: int = 5
    matrix_units_min_gain: float = 1.05
    """A stage uses matrix units if the best of so many runs is this many times faster than the portable kernels'."""
    benchmarked_devices: tuple[str, ...] = ("NVIDIA H100", "NVIDIA H200")
    """The benchmarks have timed their matrix units, and set the other packages' thresholds by that."""

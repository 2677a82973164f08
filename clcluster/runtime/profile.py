"""What templates and launch shapes know of a device."""

import os
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyopencl as cl

from clcluster.runtime.capacity import compute_units_of, has_slow_doubles, is_integrated, usable_memory
from clcluster.runtime.discovery import Device
from clcluster.runtime.fragments import Instruction
from clcluster.runtime.heuristics import RuntimeHeuristics
from clcluster.runtime.matrix_units import Operands, family_of, instruction
from clcluster.runtime.quirks.rusticl import local_memory_cost

SEGMENT = 512
"""Rows that one work-group takes. Blocks of rows are padded to a multiple of it."""


@dataclass(frozen=True)
class Profile:
    kind: Literal["gpu", "cpu"]
    """ "gpu": work-items share tiles in local memory. "cpu": a group is one work-item with wide vectors."""
    compute_units: int
    """The number that launches are shaped to fill: the device's own, unless it is tuned."""
    max_group_size: int
    local_memory: int
    memory: int
    max_allocation: int
    fp64: bool
    many_registers: bool
    """Whether a work-item has about 256 registers (GPU), or 32 vector registers of 64 bytes (CPU)."""
    tensor_cores: str = ""
    """The family of matrix units that kernels use, such as "gfx11", or "" for none: see matrix_units.py.

    "simulated gfx11" runs the same kernels, with that family's layouts, on any device.
    """
    ptx: bool = False
    """Whether kernels may hold inline PTX and trust the native functions, as on all of NVIDIA's cards."""
    device_units: int = 0
    """The compute units that the device has, if that is known."""
    gpu_group_size: int = 128
    """A power of two. A larger group's vectors would hold more than a segment."""
    scratch_scale: float = 1.0
    slow_doubles: bool = False
    """Whether doubles are at least 16 times slower than single. Always so without `fp64`."""
    unit_size: float = 1.0
    """The arithmetic of one compute unit, where 1 is a GPU's 128 lanes or a CPU's core."""
    long_launches: bool = False
    """Whether this is a data-centre GPU, which drives no display and which short launches would leave idle."""
    integrated: bool = False
    """Whether this is a GPU whose memory is the host's."""

    def __post_init__(self) -> None:
        if not self.fp64:
            object.__setattr__(self, "slow_doubles", True)

    @classmethod
    def of(cls, device: Device, handle: cl.Device) -> "Profile":
        cpu, ptx = device.kind == "cpu", device.platform == "NVIDIA CUDA"
        units = compute_units_of(device, handle)
        return cls(
            kind="cpu" if cpu else "gpu",
            compute_units=units.number,
            max_group_size=min(handle.max_work_group_size, handle.max_work_item_sizes[0]),
            local_memory=handle.local_mem_size // local_memory_cost(handle),
            memory=usable_memory(device, handle),
            max_allocation=handle.max_mem_alloc_size,
            fp64=device.fp64,
            many_registers=handle.native_vector_width_float >= 16 if cpu else device.make in ("nvidia", "amd"),
            tensor_cores="" if cpu or os.environ.get("CLCLUSTER_MATRIX_UNITS") == "0" else family_of(handle),
            ptx=ptx,
            device_units=units.number,
            slow_doubles=has_slow_doubles(device),
            unit_size=units.size,
            long_launches=ptx and handle.compute_capability_major_nv in (9, 10),
            integrated=is_integrated(device, handle),
        )

    def __hash__(self) -> int:
        """Every lookup of a kernel asks for it. A few fields tell most profiles apart."""
        return hash((self.kind, self.memory, self.compute_units))

    @property
    def gpu(self) -> bool:
        return self.kind == "gpu"

    @property
    def group_size(self) -> int:
        """The work-group size that a kernel is first built for: a power of two."""
        return min(self.gpu_group_size, power_of_two_below(self.max_group_size)) if self.gpu else 1

    @property
    def tile_vectors(self) -> int:
        """How many vectors of one column lie together in a block: see templates/rows.mako."""
        return 32 if self.gpu else 1

    @property
    def scratch_bytes(self) -> int:
        """The most that one temporary buffer should take. A CPU's stays near the size of its caches."""
        wanted = 256 << 20 if self.gpu else max(32, 2 * self.compute_units) << 20
        scaled = min(int(wanted * self.scratch_scale), max(wanted, 256 << 20))
        return min(scaled, self.memory // 16, self.max_allocation)

    def scratch(self, scale: int) -> int:
        """`scale` times `scratch_bytes`, as far as the device allows."""
        return min(scale * self.scratch_bytes, self.memory // 16, self.max_allocation)

    def throughput(self, dtype: np.dtype[np.floating]) -> float:
        """The device's arithmetic in this precision, counted in full-size compute units at single precision."""
        units = min(self.compute_units, self.device_units or self.compute_units)
        slow = self.slow_doubles and dtype.itemsize == 8
        return units * self.unit_size / (RuntimeHeuristics.current().slow_doubles_factor if slow else 1)

    def work_per_launch(self, dtype: np.dtype[np.floating]) -> int:
        """The multiply-adds that one launch may do, so that it ends well within a second."""
        limits = RuntimeHeuristics.current()
        factor = limits.long_launch_factor if self.long_launches else 1
        return int(self.throughput(dtype) * limits.work_per_unit * factor)

    def instruction(self, operands: Operands) -> Instruction | None:
        """What the matrix units have for these operands, if a work-group can hold the lanes that it takes."""
        unit = instruction(self.tensor_cores, operands) if self.gpu else None
        return unit if unit and unit.n_lanes <= self.group_size else None

    def instruction_for_reals(self, itemsize: int) -> Instruction | None:
        """The one that works at the full precision of a real of this size."""
        return self.instruction("single" if itemsize == 4 else "double")

    def vector_width(self, dtype: np.dtype[np.floating]) -> int:
        """The rows that a work-item holds in one vector."""
        return (16 if self.gpu else 64) // dtype.itemsize

    def segments_per_launch(
        self, dtype: np.dtype[np.floating], work_per_row: int, scratch_per_row: int = 1, scale: int = 1
    ) -> int:
        """Bound a launch by its multiply-adds and by its scratch."""
        rows = min(self.work_per_launch(dtype) // work_per_row, self.scratch(scale) // scratch_per_row)
        return max(1, rows // SEGMENT)


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def round_up(a: int, multiple: int) -> int:
    return ceil_div(a, multiple) * multiple


def power_of_two_below(a: int) -> int:
    """The largest that is at most a."""
    return 1 << (a.bit_length() - 1)


def power_of_two_above(a: int) -> int:
    """The least that is at least a."""
    return 1 << (a - 1).bit_length()

"""How much a device can do, in terms that mean the same under every driver.

Nothing here is timed, so the same device gets the same answers, and hence gives the same results, in every run.
"""

import re
from typing import NamedTuple

import psutil
import pyopencl as cl

from clcluster.runtime.discovery import MESA, Device

_FULL_UNIT = 128  # lanes, each of which does one single-precision multiply-add in a cycle

# No driver reports the rate of doubles. These GPUs run them at a quarter of single's rate or better.
_FAST_DOUBLES = re.compile(
    r"""
    \b(K20|K40|K80|G?P100|G?V100|TITAN\ V|A30|A[18]00|G?H[128]00|G?B[12]00)[a-z]?\b  # NVIDIA
    | gfx9(06|08|0a|4.|5.)\b | Instinct\ MI(50|60|\d{3}) | Radeon\ (Pro\ )?VII       # AMD, by chip or by product
    | GPU\ Max | HD\ Graphics | Iris\S*\ (Plus|Pro)                                  # Intel
    """,
    re.VERBOSE | re.IGNORECASE,
)


class ComputeUnits(NamedTuple):
    number: int
    size: float
    """The arithmetic of one, where 1 is a GPU's 128 lanes or a CPU's core."""


def compute_units_of(device: Device, handle: cl.Device) -> ComputeUnits:
    """The parts of a device that each run whole work-groups. Drivers mean different things by a compute unit."""
    reported = handle.max_compute_units
    if device.kind == "cpu" or device.software:
        return ComputeUnits(reported, 1.0)
    if device.layered and reported == 1:
        return ComputeUnits(16, 0.5)  # Direct3D and Vulkan do not tell the size, so a laptop's GPU is assumed
    if device.make == "intel" and device.platform not in MESA:
        # These are execution units (EUs) of 8 lanes, and up to 16 of them share a work-group and its local memory.
        number = -(-reported // 16)
        return ComputeUnits(number, 8 * reported / number / _FULL_UNIT)
    return ComputeUnits(reported, _lanes_per_unit(device, handle) / _FULL_UNIT)


def _lanes_per_unit(device: Device, handle: cl.Device) -> int:
    if device.platform == "NVIDIA CUDA":
        capability = (handle.compute_capability_major_nv, handle.compute_capability_minor_nv)
        return 64 if capability in ((6, 0), (7, 0), (7, 2), (7, 5), (8, 0)) else 128
    if device.make == "amd":
        # ROCm and Adrenalin, which name a device by its chip, count RDNA's compute units in pairs. Mesa counts each.
        return 128 if re.match(r"gfx1\d{3}", device.name) and device.platform not in MESA else 64
    return {"apple": 128, "nvidia": 128, "intel": 64}.get(device.make, 32)


def is_integrated(device: Device, handle: cl.Device) -> bool:
    """Whether this is a GPU whose memory is the host's."""
    try:
        return device.kind == "gpu" and bool(handle.host_unified_memory)
    except cl.Error:  # the query is deprecated
        return False


def usable_memory(device: Device, handle: cl.Device) -> int:
    """An integrated GPU reports most of the host's memory, which must also hold the caller's rows and the desktop."""
    if is_integrated(device, handle):
        return min(handle.global_mem_size, int(psutil.virtual_memory().total) // 2)
    return handle.global_mem_size


def has_slow_doubles(device: Device) -> bool:
    """Whether doubles are absent, or at least 16 times slower than single, as on most GPUs outside data centres."""
    if not device.fp64:
        return True
    if device.kind == "cpu" or device.software:
        return False
    return not _FAST_DOUBLES.search(device.name)

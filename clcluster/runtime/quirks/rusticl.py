"""Mesa's OpenCL driver, rusticl. It lists no GPU unless the variable RUSTICL_ENABLE names that GPU's driver."""

import os
from functools import cache
from pathlib import Path

import pyopencl as cl

RUSTICL = "rusticl"
GPU_FOLDER = Path("/sys/class/drm")

# Mesa's name for each of Linux's drivers.
_MESA_DRIVERS = {
    "amdgpu": "radeonsi",
    "i915": "iris",
    "xe": "iris",
    "nouveau": "nouveau",
    "asahi": "asahi",
    "msm": "freedreno",
    "panfrost": "panfrost",
    "panthor": "panfrost",
}


def remedy(*, only_if_seen: bool = False) -> str:
    """What to set, if rusticl may be hiding a GPU. With `only_if_seen`, Linux must show one that Mesa can drive."""
    seen = _drivers_in(GPU_FOLDER)
    if (only_if_seen and not seen) or os.environ.get("RUSTICL_ENABLE") or not _offers_nothing():
        return ""
    setting = ",".join(seen) or "radeonsi for AMD, iris for Intel, or asahi for Apple"
    return f"Mesa's driver, rusticl, is installed, but offers a GPU only if you set RUSTICL_ENABLE={setting}."


def local_memory_cost(handle: cl.Device) -> int:
    """The bytes that the driver takes for each byte of a kernel's local arrays. Mesa 22, in Debian 12, takes two."""
    return 2 if handle.platform.name == RUSTICL and handle.driver_version.startswith("22.") else 1


@cache
def _drivers_in(folder: Path) -> list[str]:
    in_use = {link.resolve().name for link in folder.glob("renderD*/device/driver")}
    return sorted({mesa for linux, mesa in _MESA_DRIVERS.items() if linux in in_use})


def _offers_nothing() -> bool:
    """Some distributions enable a few drivers by default."""
    installed = []
    try:
        installed = [platform for platform in cl.get_platforms() if platform.name == RUSTICL]
        return bool(installed) and not installed[0].get_devices()
    except cl.Error:
        return bool(installed)

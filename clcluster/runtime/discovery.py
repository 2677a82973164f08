"""Find the OpenCL devices of this machine, and describe them in a form that pickles."""

import os
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Literal

import pyopencl as cl

from clcluster.core.address_space import DRIVER_BYTES, cap_note, require_address_space
from clcluster.core.errors import DeviceError
from clcluster.runtime.quirks import rusticl

NO_DRIVER = """\
No OpenCL device was found. Install the driver for your hardware:
  AMD GPU     ROCm's OpenCL runtime (rocm-opencl-runtime) on Linux; the Adrenalin driver on Windows
  Intel GPU   intel-opencl-icd on Linux; the graphics driver on Windows
  NVIDIA GPU  the NVIDIA driver, with its OpenCL part (nvidia-opencl-icd on Debian)
  macOS       OpenCL is part of the system; check that Python is built for this Mac's processor
  any CPU     PoCL: sudo apt-get install pocl-opencl-icd
              (without root, on x86-64 with gcc: pip install 'pyopencl[pocl]')"""

MESA = (rusticl.RUSTICL, "Clover")
POCL = "Portable Computing Language"
POCL_CACHE_REMEDY = "PoCL fails if it cannot write its cache: set POCL_CACHE_DIR to a writable folder with room."

AFTER_FORK = (
    "This process was forked from one that had already used OpenCL, and OpenCL drivers hang after a fork. "
    "Start workers with multiprocessing.get_context('spawn'), or with joblib's default backend."
)

DeviceKind = Literal["gpu", "cpu", "accelerator", "other"]

# In the order of testing: a simulator may report every type at once.
_KINDS: dict[DeviceKind, int] = {
    "gpu": cl.device_type.GPU,
    "cpu": cl.device_type.CPU,
    "accelerator": cl.device_type.ACCELERATOR,
}
_MAKES = {
    "nvidia": ("nvidia",),
    "amd": ("amd", "advanced micro devices"),
    "intel": ("intel",),
    "apple": ("apple",),
}
_SOFTWARE = ("llvmpipe", "softpipe", "swiftshader", "basic render", "oclgrind", "emulation")

_FORKED_WITHOUT_EXEC = 0x40  # among a Linux process's flags

_first_pid: int | None = None


@dataclass(frozen=True)
class Device:
    """An OpenCL device. `id` is "platform:device", and `memory` is in bytes."""

    id: str
    name: str
    vendor: str
    kind: DeviceKind
    fp64: bool
    memory: int = field(compare=False)
    platform: str
    driver: str

    @property
    def make(self) -> str:
        """ "nvidia", "amd", "intel", "apple", or "" for any other vendor."""
        vendor = (self.name if self.layered else self.vendor).lower()  # OpenCLOn12's vendor is Microsoft
        return next((make for make, words in _MAKES.items() if any(word in vendor for word in words)), "")

    @property
    def layered(self) -> bool:
        """Whether the driver translates to Direct3D or Vulkan, and so lists cards that have drivers of their own."""
        return self.platform in ("OpenCLOn12", "clvk") or self.name.startswith("zink")

    @property
    def software(self) -> bool:
        """Whether this is a rasteriser or a simulator, which is used only when asked for by name."""
        return any(word in self.name.lower() for word in _SOFTWARE)

    def __str__(self) -> str:
        return f"{self.name} ({self.id}, {self.kind})"


def devices() -> list[Device]:
    """List every OpenCL device. Raises DeviceError, saying what to install, if there is none."""
    return list(handles())


def handles() -> dict[Device, cl.Device]:
    """Every device, with pyopencl's object for it."""
    check_not_forked()
    try:
        return _enumerate()
    except (cl.Error, DeviceError) as error:
        if not is_fork():
            raise
        raise DeviceError(f"{error}\nA likely cause: {AFTER_FORK}") from error


def check_not_forked() -> None:
    """Note the process that first uses OpenCL, and refuse to go on in a fork of it."""
    global _first_pid
    if _first_pid is None:
        _first_pid = os.getpid()
    elif _first_pid != os.getpid():
        raise DeviceError(AFTER_FORK)


def is_fork() -> bool:
    """Whether this process was forked, with or without this package's knowledge. Only Linux tells."""
    try:
        return bool(int(Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[6]) & _FORKED_WITHOUT_EXEC)
    except (OSError, IndexError, ValueError):
        return False


def describe(handle: cl.Device) -> Device:
    """The Device for an application's own pyopencl device, which may be an unlisted sub-device."""
    listed = (device for device, known in handles().items() if known == handle)
    return next(listed, None) or _describe(handle, "unlisted")


@cache
def _enumerate() -> dict[Device, cl.Device]:
    require_address_space(DRIVER_BYTES, "to load the OpenCL drivers")
    try:
        platforms = cl.get_platforms()
    except cl.Error as error:
        raise DeviceError(NO_DRIVER + cap_note()) from error
    found: dict[Device, cl.Device] = {}
    silent = []
    for p, platform in enumerate(platforms):
        try:
            listed = platform.get_devices()
        except cl.Error:
            listed = []
        if not listed:
            silent.append(platform.name)
        for d, handle in enumerate(listed):
            # The loader can list one platform twice. Two real devices can share a name, but not a handle.
            if handle.available and handle not in found.values():
                found[_describe(handle, f"{p}:{d}")] = handle
    if not found:
        note = f"\nInstalled, but offering no device: {', '.join(silent)}." if silent else ""
        if POCL in silent:
            note += f"\n{POCL_CACHE_REMEDY}"
        if remedy := rusticl.remedy():
            note += f"\n{remedy}"
        raise DeviceError(NO_DRIVER + note + cap_note())
    return found


def _describe(handle: cl.Device, device_id: str) -> Device:
    try:
        fp64 = bool(handle.double_fp_config)
    except cl.Error:
        fp64 = False
    device = Device(
        id=device_id,
        name=handle.name.strip(),
        vendor=handle.vendor.strip(),
        kind=next((kind for kind, bit in _KINDS.items() if handle.type & bit), "other"),
        fp64=fp64,
        memory=handle.global_mem_size,
        platform=handle.platform.name.strip(),
        driver=handle.driver_version.strip(),
    )
    # Mesa's only drivers for a CPU are its rasterisers, but it calls a GPU a CPU when Zink is loaded in their place.
    return replace(device, kind="gpu") if device.platform in MESA and not device.software else device

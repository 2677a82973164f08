"""Before a device's first use, look for what would make its driver hang or abort the process.

A suspect one is probed in another process, `python -m clcluster.runtime [DEVICE]`, which exits with 0 if it computes.
"""

import os
import platform
import shutil
import subprocess
import sys
import tempfile
import time
from functools import cache

import pyopencl as cl

from clcluster.core.errors import DeviceError, warn
from clcluster.runtime import binaries
from clcluster.runtime.discovery import AFTER_FORK, POCL, Device, check_not_forked, is_fork
from clcluster.runtime.heuristics import RuntimeHeuristics
from clcluster.runtime.quirks import pocl_cache

_INSIDE_PROBE = "CLCLUSTER_INSIDE_PROBE"


def check_alive(handle: cl.Device) -> None:
    """Refuse a device that was in use before a fork, whether by this package or by the application."""
    check_not_forked()
    _check_answers(handle)


@cache
def _check_answers(handle: cl.Device) -> None:
    """A driver's threads do not survive a fork, so its queues stand still."""
    if not is_fork():
        return
    try:
        context = cl.Context([handle])  # on some drivers, a queue does not keep its context
        queue = cl.CommandQueue(context)
        marker = cl.enqueue_marker(queue)
        queue.flush()
    except cl.Error as error:
        raise DeviceError(f"{handle.name} could not be opened: {error}. A likely cause: {AFTER_FORK}") from error
    deadline = _idle_seconds() + RuntimeHeuristics.current().fork_timeout_seconds
    while marker.command_execution_status > cl.command_execution_status.COMPLETE:
        if _idle_seconds() > deadline:
            raise DeviceError(AFTER_FORK)
        time.sleep(0.001)


def _idle_seconds() -> float:
    """A clock that stands while this process computes, as it does if the application's kernels occupy the CPU."""
    return time.monotonic() - time.process_time()


def check_rasteriser(device: Device) -> None:
    """Only a warning, since small jobs come out right."""
    if "llvmpipe" in device.name:
        warn(
            f"{device} may end a kernel's loops after 65,535 passes, without an error, so a large job can come out "
            "wrong. Use PoCL to compute on the CPU."
        )


def check_pocl(device: Device) -> None:
    if device.platform == POCL:
        _check_cache()
        _check_toolchain(device)


def _check_cache() -> None:
    """Only a warning, since PoCL runs whatever its cache holds already."""
    if reason := pocl_cache.why_unwritable():
        warn(f"{reason} Otherwise, a kernel that is launched in a new shape can abort this process.")


def _check_toolchain(device: Device) -> None:
    """PoCL links kernels with the system's tools. Where those seem to be missing, probe it first.

    That takes seconds, so a pass is kept beside the kernels.
    """
    tools = shutil.which("ld"), shutil.which("gcc")
    if all(tools) or device.id == "unlisted" or _INSIDE_PROBE in os.environ:
        return
    key = binaries.key("probe", device.name, device.driver, tools, os.environ.get("PATH"), platform.node())
    if binaries.load(key):
        return
    with tempfile.TemporaryDirectory() as empty:  # a cached kernel would need no linker
        environment = {
            **os.environ,
            _INSIDE_PROBE: "1",
            "POCL_CACHE_DIR": empty,
            "CLCLUSTER_CACHE_DIR": empty,
        }
        command = [sys.executable, "-m", "clcluster.runtime", device.id]
        result = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise DeviceError(
            f"{device} cannot run a kernel: PoCL needs a linker and the C libraries. "
            f"Install gcc and libc6-dev, and keep them on PATH.\n{result.stderr.strip()[-600:]}"
        )
    binaries.store(key, b"passed")

"""Try a kernel in another process, where a driver that aborts or returns garbage does no harm.

`python -m clcluster.runtime [DEVICE]` is that process: it exits with 0 if the device computes.
"""

import os
import shutil
import subprocess
import sys
import tempfile

from clcluster.errors import DeviceError
from clcluster.runtime.discovery import POCL, Device

_INSIDE_PROBE = "CLCLUSTER_INSIDE_PROBE"


def check_toolchain(device: Device) -> None:
    """PoCL links kernels with the system's tools. Where those seem to be missing, probe it first."""
    suspect = device.platform == POCL and not (shutil.which("ld") and shutil.which("gcc"))
    if not suspect or device.id == "unlisted" or _INSIDE_PROBE in os.environ:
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

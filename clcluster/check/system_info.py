"""What a bug report needs to know of the software and the device, and nothing of its user."""

import getpass
import os
import platform
import re
from contextlib import suppress
from dataclasses import asdict
from importlib import metadata
from typing import Any

import clcluster
from clcluster.runtime import Device
from clcluster.runtime.discovery import handles
from clcluster.runtime.tuning import tuned_profile

_PACKAGES = ("pyopencl", "numpy", "scipy", "scikit-learn", "mako")
_FOLDERS = re.compile(r"(?<![\w.)\]*/])(?:[A-Za-z]:|~)?[/\\](?:[^\s/\\:'\"*]+[/\\]+)+")


def software() -> dict[str, str]:
    return {
        "clcluster": clcluster.__version__,
        "Python": platform.python_version(),
        **{name: metadata.version(name) for name in _PACKAGES},
    }


def hardware(device: Device) -> dict[str, Any]:
    handle = handles()[device]
    return {
        **asdict(device),
        "platform_version": handle.platform.version.strip(),
        "device_version": handle.version.strip(),
        "limits": asdict(tuned_profile(device, handle)),
    }


def anonymous(message: str) -> str:
    """An error's message without the folders of its paths, or the user's name."""
    if len(home := os.path.expanduser("~")) > 1:
        message = message.replace(home, "~")  # which may hold spaces
    message = _FOLDERS.sub(".../", message)
    with suppress(OSError, KeyError):  # a user without a name
        message = re.sub(rf"\b{re.escape(getpass.getuser())}\b", "USER", message)
    return message

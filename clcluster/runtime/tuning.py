"""The fields of a Profile that may be tuned, and the files that keep them: one for each model of device and driver."""

import hashlib
import json
import os
import tempfile
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import platformdirs
import pyopencl as cl

from clcluster import __version__
from clcluster.core.errors import warn
from clcluster.core.files import write_atomically
from clcluster.runtime.discovery import Device
from clcluster.runtime.profile import Profile, ceil_div

Tuning = dict[str, Any]
"""The fields that differ from the device's default profile."""

_MOST_SCRATCH = 256 << 20

_warn_once = cache(warn)


def alternatives(default: Profile) -> dict[str, list[Any]]:
    """Each field's other values, in the order of the search. Nothing else is ever stored or loaded.

    On a GPU none gives a launch more work, because of the display's watchdog.
    """
    units = default.compute_units
    offered: dict[str, list[Any]] = {
        "many_registers": [not default.many_registers],
        "gpu_group_size": [64],
        "compute_units": [ceil_div(units, 2)] if default.gpu else [ceil_div(units, 2), 2 * units],
        "scratch_scale": [1 / 4, 1 / 16] if default.gpu else [1 / 4, 4.0],
    }

    def effect(profile: Profile) -> tuple[int, ...]:
        return profile.many_registers, profile.group_size, profile.compute_units, profile.scratch_bytes

    def is_of_use(other: Profile) -> bool:
        return effect(other) != effect(default) and other.scratch_bytes <= max(_MOST_SCRATCH, default.scratch_bytes)

    return {
        name: [value for value in values if is_of_use(replace(default, **{name: value}))]
        for name, values in offered.items()
    }


def tuned_profile(device: Device, handle: cl.Device) -> Profile:
    default = Profile.of(device, handle)
    return replace(default, **(TuningFile(device, default).load() or {}))


def folder() -> Path:
    """Not among the caches, which may be deleted at will: losing a tuning can change the last bits of results."""
    return Path(os.environ.get("CLCLUSTER_TUNING_DIR") or Path(platformdirs.user_config_dir("clcluster"), "tuning"))


class TuningFile:
    def __init__(self, device: Device, default: Profile) -> None:
        self._device, self._default = device, default
        self._model = _digest(device.name, device.platform, default.compute_units)

    @property
    def path(self) -> Path:
        return folder() / f"{self._model}-{_digest(self._device.driver)}.json"

    def load(self) -> Tuning | None:
        """None if there is no file or, with a warning, none that can be used."""
        try:
            paths = self._of_any_driver()
        except (OSError, RuntimeError):  # the second, for a user without a home
            return None
        if not paths:
            return None
        path = self.path if self.path in paths else paths[0]
        try:
            return self._checked(_read(path))
        except ValueError as fault:
            _warn_once(
                f"The tuning of {self._device.name} in {path} is ignored: {fault}. "
                "Run 'clcluster tune' on that device again, or 'clcluster tune --forget'."
            )
            return None

    def check_writable(self) -> None:
        try:
            folder().mkdir(mode=0o700, parents=True, exist_ok=True)
            with tempfile.TemporaryFile(dir=folder(), buffering=0) as trial:
                trial.write(b"{}")
        except (OSError, RuntimeError) as error:
            reason = f"{folder()}: {error.strerror}" if isinstance(error, OSError) else str(error).rstrip(".")
            raise OSError(f"No tuning can be stored. {reason}. Set CLCLUSTER_TUNING_DIR to another folder.") from error

    def store(self, tuning: Tuning) -> None:
        record = {"device": self._device.name, "driver": self._device.driver, "clcluster": __version__}
        folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        write_atomically(self.path, json.dumps(record | {"tuning": tuning}, indent=1).encode() + b"\n")

    def forget(self) -> list[Path]:
        """Remove this model's files, whatever their driver."""
        paths = self._of_any_driver()
        for path in paths:
            path.unlink(missing_ok=True)
        return paths

    def _of_any_driver(self) -> list[Path]:
        return sorted(folder().glob(f"{self._model}-*.json"))

    def _checked(self, record: dict[str, Any]) -> Tuning | None:
        tuning: Tuning = record["tuning"]
        for maker, present in (("driver", self._device.driver), ("clcluster", __version__)):
            if record[maker] != present:
                if not tuning:  # the defaults had won, so nothing is lost
                    return None
                raise ValueError(f"it was made with {maker} {record[maker]}, and this is {present}")
        allowed = alternatives(self._default)
        for name, value in tuning.items():
            if repr(value) not in map(repr, allowed.get(name, [])):  # which tells 64.0 from 64, and 1 from True
                raise ValueError(f"{name}={value!r} is not among this device's choices")
        return tuning


def _read(path: Path) -> dict[str, Any]:
    try:
        record = json.loads(path.read_bytes())
    except OSError as error:
        raise ValueError(f"it cannot be read ({error.strerror})") from None
    except (ValueError, RecursionError):
        record = None
    match record:
        case {"driver": str(), "clcluster": str(), "tuning": dict()}:
            return dict(record)
    raise ValueError("it is damaged")


def _digest(*facts: object) -> str:
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:12]

"""Decide which devices a call runs on: `device=`, `context()`, the environment, or the best one present."""

import math
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import pyopencl as cl

from clcluster.errors import DeviceError
from clcluster.runtime.discovery import Device, describe, devices, handles

DeviceSelector = str | Device | Sequence[str | Device] | None


@dataclass(frozen=True)
class Target:
    """A device to run on, with the application's context and queue where it gave them."""

    device: Device
    handle: cl.Device
    context: cl.Context | None = None
    queue: cl.CommandQueue | None = None


@dataclass(frozen=True)
class Settings:
    """What the enclosing `context()` and `force_profile()` blocks ask for."""

    targets: tuple[Target, ...] = ()
    memory_limit: int | None = None
    profile_changes: tuple[tuple[str, Any], ...] = ()


_settings: ContextVar[Settings] = ContextVar("clcluster_settings")


def settings() -> Settings:
    return _settings.get(Settings())


@contextmanager
def _changed(**changes: Any) -> Iterator[None]:
    token = _settings.set(replace(settings(), **changes))
    try:
        yield
    finally:
        _settings.reset(token)


@contextmanager
def context(
    device: DeviceSelector | cl.Device | cl.Context | cl.CommandQueue = None,
    *,
    memory_limit: int | None = None,
) -> Iterator[list[Device]]:
    """Run the calls inside this block, in this thread or task, on the given devices.

    Parameters
    ----------
    device : str, Device, list, or pyopencl Device, Context or CommandQueue, default=None
        "gpu", "cpu", "nvidia", "amd", "intel", part of a name, an id such as "0:1", a device from
        `devices()`, a list of those, or "all" (every GPU, or else the CPU). None keeps the current choice.
    memory_limit : int, default=None
        Plan as if each device had this many bytes. Rows that do not fit are streamed.

    Yields
    ------
    The devices chosen.
    """
    if memory_limit is not None and not _is_size(memory_limit):
        raise ValueError(f"memory_limit must be a positive number of bytes, not {memory_limit!r}.")
    if isinstance(device, cl.CommandQueue):
        chosen: tuple[Target, ...] = (target_of_queue(device),)
    elif isinstance(device, cl.Context):
        chosen = tuple(Target(describe(handle), handle, device) for handle in device.devices)
    elif isinstance(device, cl.Device):
        chosen = (Target(describe(device), device),)
    else:
        chosen = targets(device)
    with _changed(targets=chosen, memory_limit=int(memory_limit) if memory_limit else settings().memory_limit):
        yield [target.device for target in chosen]


def _is_size(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and 1 <= float(value) < math.inf


@contextmanager
def force_profile(**changes: Any) -> Iterator[None]:
    """Override fields of every device's Profile, so that one device can run another's kernels."""
    with _changed(profile_changes=(*settings().profile_changes, *changes.items())):
        yield


def select(device: DeviceSelector = None) -> tuple[Device, ...]:
    """The devices that a call with this `device=` would run on."""
    return tuple(target.device for target in targets(device))


def target_of_queue(queue: cl.CommandQueue) -> Target:
    return Target(describe(queue.device), queue.device, queue.context, queue)


def targets(device: DeviceSelector) -> tuple[Target, ...]:
    if device is not None:
        chosen = _resolve(device, "device")
    elif settings().targets:
        return settings().targets
    elif text := os.environ.get("CLCLUSTER_DEVICE", "").strip():
        chosen = _resolve(text.split(","), "CLCLUSTER_DEVICE")
    elif text := os.environ.get("PYOPENCL_CTX", "").strip():
        chosen = _pyopencl_choice(text)
    else:
        chosen = [_best([found for found in devices() if not found.software], "The default choice")]
    return tuple(Target(found, handles()[found]) for found in dict.fromkeys(chosen))


def _resolve(selector: object, origin: str) -> list[Device]:
    if isinstance(selector, str):
        return _named(selector.strip().lower(), f"{origin}={selector!r}")
    if isinstance(selector, Device):
        return [_best([found for found in devices() if found == selector], f"{origin}={selector}")]
    if isinstance(selector, list | tuple) and selector:
        return [found for part in selector for found in _resolve(part, origin)]
    raise TypeError(
        f"{origin} takes a string, a device from clcluster.devices() or a list of those, not {selector!r}. "
        "Give pyopencl objects to clcluster.context()."
    )


def _named(word: str, asked: str) -> list[Device]:
    hardware = [found for found in devices() if not found.software]
    if word == "all":
        return _each_gpu_once(hardware) or [_best(hardware, asked)]
    if word in ("gpu", "cpu", "accelerator"):
        matches = [found for found in hardware if found.kind == word]
    elif word in ("nvidia", "amd", "intel", "apple"):
        matches = [found for found in hardware if found.make == word]
    elif re.fullmatch(r"\d+:\d+", word):
        matches = [found for found in devices() if found.id == word]
    else:
        matches = [found for found in devices() if word and word in found.name.lower()]
        matches = matches or [found for found in devices() if word and word in found.platform.lower()]
    return [_best(matches, asked)]


def _each_gpu_once(hardware: list[Device]) -> list[Device]:
    """Two drivers can offer the same cards, so take each make's from one platform."""
    gpus = [found for found in hardware if found.kind == "gpu"]
    platforms = {found.make or found.vendor: found.platform for found in sorted(gpus, key=_rank)}
    return [found for found in gpus if found.platform == platforms[found.make or found.vendor]]


def _pyopencl_choice(text: str) -> list[Device]:
    """Read PYOPENCL_CTX as pyopencl does: "platform[:device,...]", each an index or part of a name."""
    platform, _, members = text.lower().partition(":")
    chosen = []
    for member in members.split(","):
        matches = [
            found
            for found in devices()
            if _is_part(platform, found.id.split(":")[0], found.platform)
            and _is_part(member.strip(), found.id.split(":")[1], found.name)
        ]
        chosen.append(_best(matches[:1], f"PYOPENCL_CTX={text!r}"))
    return chosen


def _is_part(word: str, index: str, name: str) -> bool:
    return word == index if word.isdigit() else word in name.lower()


def _best(matches: list[Device], asked: str) -> Device:
    if not matches:
        listing = "; ".join(str(found) for found in devices())
        raise DeviceError(
            f"{asked} matches no OpenCL device. Present: {listing}. "
            "Software rasterisers and simulators are used only when asked for by name or id."
        )
    return max(matches, key=_rank)


def _rank(device: Device) -> tuple[bool, bool, int, bool]:
    """GPUs first, then those with memory of their own, then the larger, then a released driver."""
    handle = handles()[device]
    try:
        discrete = not handle.host_unified_memory
    except cl.Error:
        discrete = False
    power = handle.max_compute_units * (handle.max_clock_frequency if device.kind == "gpu" else 1)
    return device.kind == "gpu", discrete, power, "-rc" not in device.driver

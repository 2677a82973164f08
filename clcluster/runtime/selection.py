"""Decide which devices a call runs on: `device=`, `context()`, the environment, or the best one present."""

import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import pyopencl as cl

from clcluster.core.address_space import cap_note
from clcluster.core.errors import DeviceError, warn
from clcluster.core.heuristics import Heuristics, forced
from clcluster.runtime.capacity import compute_units_of, is_integrated
from clcluster.runtime.discovery import MESA, Device, describe, devices, handles
from clcluster.runtime.quirks import rusticl
from clcluster.runtime.sizes import parse_size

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
    selector: DeviceSelector = None
    """How the targets were asked for, if another machine could follow that."""
    memory_limit: int | None = None
    profile_changes: tuple[tuple[str, Any], ...] = ()
    heuristics: tuple[Heuristics, ...] = ()
    """Those that are forced, on their way to another process."""


_settings: ContextVar[Settings] = ContextVar("clcluster_settings")


def settings() -> Settings:
    return _settings.get(Settings())


def memory_limit() -> int | None:
    """The most bytes to take on each device: by the enclosing `context()`, or else by the environment."""
    text = os.environ.get("CLCLUSTER_MEMORY_LIMIT", "").strip()
    return settings().memory_limit or (parse_size(text, "CLCLUSTER_MEMORY_LIMIT") if text else None)


def application_queues() -> list[cl.CommandQueue]:
    """The queue that was given to the enclosing `context()`, if one was."""
    return [target.queue for target in settings().targets if target.queue is not None]


def has_client() -> bool:
    """Whether Dask would compute on a `distributed` cluster."""
    if "distributed" not in sys.modules:
        return False
    try:
        sys.modules["distributed"].get_client()
    except ValueError:
        return False
    return True


def portable_settings(device: DeviceSelector) -> Settings:
    """What a call with this `device=` asks for, in a form that another process can follow."""
    selector = settings().selector if device is None else device
    return Settings((), selector, memory_limit(), settings().profile_changes, forced())


@contextmanager
def using(chosen: Settings) -> Iterator[None]:
    token = _settings.set(chosen)
    try:
        yield
    finally:
        _settings.reset(token)


@contextmanager
def context(
    device: DeviceSelector | cl.Device | cl.Context | cl.CommandQueue = None,
    *,
    memory_limit: int | str | None = None,
) -> Iterator[list[Device]]:
    """Run the calls inside this block, in this thread or task, on the given devices.

    Parameters
    ----------
    device : str, Device, list, or pyopencl Device, Context or CommandQueue, default=None
        "gpu", "cpu", "nvidia", "amd", "intel", part of a name, an id such as "0:1", a device from
        `devices()`, a list of those, or "all" (every GPU, or else the CPU). None keeps the current choice.
    memory_limit : int or str, default=None
        The most to take of each device's memory: bytes, or text such as "2GB". Rows that do not fit are streamed.

    Yields
    ------
    The devices chosen. Under a Dask client, that may be none: it is enough that the workers have such devices.
    """
    limit = settings().memory_limit if memory_limit is None else parse_size(memory_limit, "memory_limit")
    selector = None
    if isinstance(device, cl.CommandQueue):
        chosen: tuple[Target, ...] = (target_of_queue(device),)
    elif isinstance(device, cl.Context):
        chosen = tuple(Target(describe(handle), handle, device) for handle in device.devices)
    elif isinstance(device, cl.Device):
        chosen = (Target(describe(device), device),)
    else:
        selector = settings().selector if device is None else device
        try:
            chosen = targets(device)
        except DeviceError:
            if not has_client():
                raise
            chosen = ()
    with using(replace(settings(), targets=chosen, selector=selector, memory_limit=limit)):
        yield [target.device for target in chosen]


@contextmanager
def force_profile(**changes: Any) -> Iterator[None]:
    """Override fields of every device's Profile, so that one device can run another's kernels."""
    with using(replace(settings(), profile_changes=(*settings().profile_changes, *changes.items()))):
        yield


def select(device: DeviceSelector = None) -> tuple[Device, ...]:
    """The devices that a call with this `device=` would run on."""
    return tuple(target.device for target in targets(device))


def target_of_queue(queue: cl.CommandQueue) -> Target:
    return Target(describe(queue.device), queue.device, queue.context, queue)


def targets(device: DeviceSelector) -> tuple[Target, ...]:
    if device is None and settings().targets:
        return settings().targets
    chosen = _asked_for(settings().selector if device is None else device, _best_only) or [_default()]
    return tuple(Target(found, handles()[found]) for found in dict.fromkeys(chosen))


def _default() -> Device:
    best = _best(_hardware(), "The default choice")
    if best.kind == "cpu" and (remedy := rusticl.remedy(only_if_seen=True)):
        warn(f"The CPU is used, though this machine has a GPU. {remedy} To keep to the CPU, set CLCLUSTER_DEVICE=cpu.")
    return best


def candidates(device: DeviceSelector) -> list[Device]:
    """Every device that would do, for Dask workers to choose from: "gpu" is each GPU here, and not just the best."""
    return list(dict.fromkeys(_asked_for(device, _all_alike) or _all_alike(_hardware(), "The default choice")))


_Pick = Callable[[list[Device], str], list[Device]]
"""Chooses among the devices that match a word. The text names what was asked for."""


def _best_only(matches: list[Device], asked: str) -> list[Device]:
    return [_best(matches, asked)]


def _all_alike(matches: list[Device], asked: str) -> list[Device]:
    """Those of the best one's kind, each once, and the best first."""
    best = _best(matches, asked)
    alike = _each_gpu_once(matches) or [m for m in matches if (m.kind, m.platform) == (best.kind, best.platform)]
    return sorted(alike, key=_rank, reverse=True)


def _hardware() -> list[Device]:
    return [found for found in devices() if not found.software and not _is_outdated(found)]


def _asked_for(device: DeviceSelector, pick: _Pick) -> list[Device]:
    """Empty if neither the argument nor the environment names a device."""
    if device is not None:
        return _resolve(device, "device", pick)
    if text := os.environ.get("CLCLUSTER_DEVICE", "").strip():
        return _resolve(text, "CLCLUSTER_DEVICE", pick)
    text = os.environ.get("PYOPENCL_CTX", "").strip()
    return _pyopencl_choice(text) if text else []


def _resolve(selector: object, origin: str, pick: _Pick) -> list[Device]:
    if isinstance(selector, str):
        text = selector.lower()
        words = [text] if any(text.strip() in found.name.lower() for found in devices()) else text.split(",")
        return [found for word in words for found in _named(word.strip(), f"{origin}={selector!r}", pick)]
    if isinstance(selector, Device):
        return [_best([found for found in devices() if found == selector], f"{origin}={selector}")]
    if isinstance(selector, list | tuple) and selector:
        return [found for part in selector for found in _resolve(part, origin, pick)]
    raise TypeError(
        f"{origin} takes a string, a device from clcluster.devices() or a list of those, not {selector!r}. "
        "Give pyopencl objects to clcluster.context()."
    )


def _named(word: str, asked: str, pick: _Pick) -> list[Device]:
    hardware = _hardware()
    if word == "all":
        return _each_gpu_once(hardware) or pick(hardware, asked)
    if word in ("gpu", "cpu", "accelerator"):
        matches = [found for found in hardware if found.kind == word]
    elif word in ("nvidia", "amd", "intel", "apple"):
        matches = [found for found in hardware if found.make == word]
    elif re.fullmatch(r"\d+:\d+", word):
        matches = [found for found in devices() if found.id == word]
    else:
        matches = [found for found in devices() if word and word in found.name.lower()]
        matches = matches or [found for found in devices() if word and word in found.platform.lower()]
    return pick(matches, asked)


def _each_gpu_once(hardware: list[Device]) -> list[Device]:
    """Two drivers can offer the same cards, so take each make's from one platform."""
    gpus = [found for found in hardware if found.kind == "gpu"]
    platforms = {found.make: found.platform for found in sorted(gpus, key=_rank)}
    return [found for found in gpus if found.platform == platforms[found.make]]


def _pyopencl_choice(text: str) -> list[Device]:
    """Read PYOPENCL_CTX as pyopencl does: "platform[:device,...]", each an index or part of a name."""
    platform, _, members = text.lower().partition(":")
    chosen = []
    for member in members.split(","):
        matches = [
            found
            for found in devices()
            if _matches(platform, found.id.split(":")[0], found.platform)
            and _matches(member.strip(), found.id.split(":")[1], found.name)
        ]
        chosen.append(_best(matches[:1], f"PYOPENCL_CTX={text!r}"))
    return chosen


def _matches(word: str, index: str, name: str) -> bool:
    return word == index if word.isdigit() else word in name.lower()


def _best(matches: list[Device], asked: str) -> Device:
    if not matches:
        listing = "; ".join(str(found) for found in devices())
        raise DeviceError(
            f"{asked} matches no OpenCL device. Present: {listing}.{cap_note()} Software rasterisers, simulators and "
            "drivers older than OpenCL C 1.2, such as Clover, are used only when asked for by name or id. "
            f"{rusticl.remedy()}".rstrip()
        )
    return max(matches, key=_rank)


@cache
def _is_outdated(device: Device) -> bool:
    """Whether its compiler is older than OpenCL C 1.2, which the kernels are written in."""
    return bool(re.match(r"OpenCL C 1\.[01]\b", handles()[device].opencl_c_version))


@cache  # NVIDIA's driver takes a millisecond to answer
def _rank(device: Device) -> tuple[bool, bool, bool, bool, float, bool]:
    """After the drivers that can build the kernels: GPUs, native drivers, discrete cards, the faster, and releases."""
    handle, gpu = handles()[device], device.kind == "gpu"
    discrete = device.kind != "cpu" and not is_integrated(device, handle)
    units = compute_units_of(device, handle)
    speed = units.number * units.size * (handle.max_clock_frequency if gpu else 1)
    if device.platform in MESA:
        speed /= 2  # so that a card's own driver wins, whatever clocks the two report: Mesa's often lacks doubles
    return not _is_outdated(device), gpu, not device.layered, discrete, speed, "-rc" not in device.driver

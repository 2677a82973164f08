"""Check a stage's kernels against a plain reference before their first use on a device, and keep the verdict.

A stage, such as the E-step, describes the kernels that it is about to run as a StageCase. That is run on a few
made-up rows, and the stage gets the first rung of this ladder that gives the right answer:

    matrix units   if the device has them, and they were timed faster than the next rung
    portable       the usual kernels, without matrix units
    twin           simpler and slower kernels, if the stage has any

If none does, the stage raises a DeviceError. docs/contributing/self-check.md shows how to add a case.
"""

import json
import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from enum import StrEnum
from time import perf_counter
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from clcluster import __version__
from clcluster.core.errors import DeviceError, DeviceMemoryError, warn
from clcluster.core.heuristics import forced
from clcluster.runtime import binaries
from clcluster.runtime.builders import count_builders
from clcluster.runtime.heuristics import RuntimeHeuristics
from clcluster.runtime.profile import Profile
from clcluster.runtime.programs import OPTIONS
from clcluster.runtime.selection import memory_limit
from clcluster.runtime.session import Session
from clcluster.runtime.source import templates_digest

# By the bytes of a real. Far above the rounding of a right kernel, and far below one lost term of a sum.
_TOLERANCE = {4: 2e-4, 8: 1e-10}

_lock = threading.RLock()  # one check at a time: two would spoil each other's timings


class Mismatch(Exception):
    """A kernel's result is not the reference's."""


class Rung(StrEnum):
    MATRIX_UNITS = "matrix units"
    PORTABLE = "portable"
    TWIN = "twin"
    NONE = "none"


class Verdict(NamedTuple):
    rung: Rung
    faults: list[str]
    """What went wrong on the rungs above."""


@dataclass(frozen=True)
class StageCase(ABC):
    """A small job that runs the same binaries as a real one. Its fields, which name its verdict, choose those."""

    stage: ClassVar[str]
    """What messages call it."""
    folder: ClassVar[str]
    """Of kernels_cl. A change to any of its templates voids the verdict."""
    essential: ClassVar[bool] = True
    """If not, the stage has no ladder: its caller asks whether the case `passes`, and otherwise does without it."""

    dtype: np.dtype[np.floating]

    @abstractmethod
    def check(self, session: Session) -> None:
        """Run the stage, and pass its results to `expect`."""

    def workload(self, session: Session) -> Callable[[], object]:
        """A function that queues enough work to fill the device. Only a stage with matrix-unit kernels needs one."""
        raise NotImplementedError(f"The {self.stage} has matrix-unit kernels, so it needs a workload to time them.")

    def pinned(self) -> AbstractContextManager[None]:
        """Force the heuristics under which a few rows get the kernels of the real job."""
        return nullcontext()

    def twin(self) -> AbstractContextManager[None]:
        """Force the heuristics that choose the twin, whose tiles are also those of a device with few registers."""
        return nullcontext()

    def expect(self, what: str, found: ArrayLike, wanted: ArrayLike, scale: ArrayLike) -> None:
        """Raise Mismatch unless the values are equal, to within the rounding of sums whose terms add up to `scale`."""
        errors = np.abs(np.subtract(found, wanted, dtype=np.float64))
        if n_wrong := np.count_nonzero(~(errors <= _TOLERANCE[self.dtype.itemsize] * np.asarray(scale))):
            raise Mismatch(f"{n_wrong:,} of {errors.size:,} {what} are off, by up to {errors.max():.3g}")


@contextmanager
def trusted(session: Session, case: StageCase) -> Iterator[Session]:
    """Inside the block, set the stage up on the session that this yields, and keep that session for its launches."""
    rung, faults = _verdict(session, case)
    if rung is Rung.NONE:
        raise DeviceError(
            f"The {case.stage} gives wrong results on {session.device}, and there is no other form to try. Update "
            f"the driver, or choose another device. {_report(session, case, faults)}"
        )
    with case.twin() if rung is Rung.TWIN else nullcontext():
        yield session.with_profile(_profile_for(rung, session.profile))


def passes(session: Session, case: StageCase) -> bool:
    """For a stage that is not `essential`. Its case may set up other stages, which climb their own ladders."""
    return _verdict(session, case).rung is not Rung.NONE


def build_ahead(session: Session, case: StageCase) -> None:
    """Have other processes build the case's kernels, side by side. A rehearsal without any tells which those are."""
    cache, profile = session.cache, session.profile
    if (case, profile) in cache.rehearsed:
        return
    cache.rehearsed.add((case, profile))
    n_builders = count_builders(session.device, profile)
    if not n_builders or binaries.load(key := _key(session, case, "rehearsal")) is not None:
        return
    entries: dict[str, str] = {}
    for rung in (Rung.MATRIX_UNITS, Rung.PORTABLE) if _needs_timing(session) else (Rung.MATRIX_UNITS,):
        with _trial(session, case, rung) as scratch, suppress(Exception):  # its results are nonsense
            scratch.rehearsal, scratch.in_check = entries, True
            case.check(scratch)
    unbuilt = {source: entry for source, entry in entries.items() if not cache.programs.has(source, entry)}
    cache.builders.submit(unbuilt if len(unbuilt) > 1 else {}, n_builders)
    binaries.store(key, b"done")


def _profile_for(rung: Rung, profile: Profile) -> Profile:
    if rung is Rung.TWIN:
        return replace(profile, tensor_cores="", many_registers=False)
    return replace(profile, tensor_cores="") if rung is Rung.PORTABLE and profile.tensor_cores else profile


def _verdict(session: Session, case: StageCase) -> Verdict:
    if session.in_check or os.environ.get("CLCLUSTER_SELF_CHECK") == "0":
        return Verdict(Rung.MATRIX_UNITS, [])
    known, key = session.cache.verdicts, (case, session.profile, forced())
    if (verdict := known.get(key)) is None:
        with _lock:
            verdict = known[key] = _load_or_judge(session, case)
    return verdict


def _key(session: Session, case: StageCase, purpose: str) -> str:
    profile = replace(session.profile, memory=0, max_allocation=0)  # which vary from run to run, and choose no kernel
    timing = _needs_timing(session) and ("timed", memory_limit())  # a limit shrinks the workload
    facts = (purpose, __version__, templates_digest(case.folder), case, profile, forced(), timing)
    return session.cache.programs.key(repr(facts), OPTIONS)


def _load_or_judge(session: Session, case: StageCase) -> Verdict:
    if (stored := binaries.load(key := _key(session, case, "verdict"))) is None:
        build_ahead(session, case)
        verdict = _judge(session, case)
        # Another process may have timed the case meanwhile, and all must use the same kernels.
        if (stored := binaries.load(key)) is None:
            binaries.store(key, stored := json.dumps(verdict).encode())
        if verdict.faults and not (verdict.rung is Rung.NONE and case.essential):
            warn(
                f"The fastest form of the {case.stage} failed its check on {session.device}. A slower form is used "
                f"from now on. {_report(session, case, verdict.faults)}"
            )
    rung, faults = json.loads(stored)
    return Verdict(Rung(rung), faults)


def _judge(session: Session, case: StageCase) -> Verdict:
    faults: list[str] = []

    def attempt(rung: Rung) -> set[tuple[str, str]] | None:
        """The kernels of this rung, if they are right."""
        with _trial(session, case, rung) as scratch:
            try:
                with scratch.translating_errors():
                    case.check(scratch)
                return scratch.sources
            except (Mismatch, DeviceError) as fault:
                # A driver may well refuse a vendor's instructions. Any other error says nothing of the results.
                refused = case.essential and rung is Rung.MATRIX_UNITS and not isinstance(fault, DeviceMemoryError)
                if not (refused or isinstance(fault, Mismatch)):
                    raise
                names = ", ".join(sorted({name for name, _ in scratch.sources}))
                faults.append(f"{rung if case.essential else 'kernels'} ({names}): {fault}")
                return None

    if not case.essential:  # the first rung leaves the profile as it is
        return Verdict(Rung.NONE if attempt(Rung.MATRIX_UNITS) is None else Rung.MATRIX_UNITS, faults)
    timed = _needs_timing(session)
    may_try = session.profile.tensor_cores and (not timed or _can_keep_timing(session))
    fast = attempt(Rung.MATRIX_UNITS) if may_try else None
    if fast is not None and not timed:
        return Verdict(Rung.MATRIX_UNITS, faults)
    if (portable := attempt(Rung.PORTABLE)) is not None:
        pays = fast is not None and fast != portable and _matrix_units_are_faster(session, case)
        return Verdict(Rung.MATRIX_UNITS if pays else Rung.PORTABLE, faults)
    if fast is not None:
        return Verdict(Rung.MATRIX_UNITS, [])  # right, and the usual kernels are not
    return Verdict(Rung.NONE if attempt(Rung.TWIN) is None else Rung.TWIN, faults)


@contextmanager
def _trial(session: Session, case: StageCase, rung: Rung) -> Iterator[Session]:
    with (
        session.scratch(_profile_for(rung, session.profile)) as scratch,
        case.pinned(),
        case.twin() if rung is Rung.TWIN else nullcontext(),
        np.errstate(all="ignore"),  # a wrong kernel can return anything
    ):
        scratch.in_check = case.essential
        yield scratch


def _needs_timing(session: Session) -> bool:
    """Matrix units that `force_profile` has asked for are not timed, nor those that the benchmarks have timed."""
    layout, benchmarked = session.profile.tensor_cores, RuntimeHeuristics.current().benchmarked_devices
    own = bool(layout) and layout == session.cache.profile.tensor_cores
    return own and not any(name in session.device.name for name in benchmarked)


def _can_keep_timing(session: Session) -> bool:
    """The next process might time differently, and its results would then differ in their last bits."""
    if not (writable := binaries.is_writable()):
        warn(
            f"The matrix units of {session.device} are not used, because the kernel cache cannot be written. "
            "Set CLCLUSTER_CACHE_DIR to a writable folder."
        )
    return writable


def _matrix_units_are_faster(session: Session, case: StageCase) -> bool:
    limits = RuntimeHeuristics.current()
    session.queue.finish()

    def seconds(rung: Rung) -> float:
        with _trial(session, case, rung) as scratch:
            work, times = case.workload(scratch), []
            for _ in range(1 + limits.timing_runs):  # the first run allocates buffers and wakes the device
                started = perf_counter()
                work()
                scratch.queue.finish()
                times.append(perf_counter() - started)
            return min(times[1:])

    return seconds(Rung.PORTABLE) > limits.matrix_units_min_gain * seconds(Rung.MATRIX_UNITS)


def _report(session: Session, case: StageCase, faults: list[str]) -> str:
    device = session.device
    facts = [f"clcluster {__version__}, {device.name}, {device.platform}, driver {device.driver}", repr(case), *faults]
    return "Please report these lines, with the output of 'clcluster check':\n  " + "\n  ".join(facts)

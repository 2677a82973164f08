"""Build each rendered source once: kept in memory for a context, and on disk for a device and driver."""

import pickle
import platform
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import pyopencl as cl

from clcluster.core.address_space import COMPILER_BYTES, require_address_space
from clcluster.core.errors import BuildError, DeviceError
from clcluster.runtime import binaries
from clcluster.runtime.discovery import POCL, POCL_CACHE_REMEDY
from clcluster.runtime.heuristics import RuntimeHeuristics
from clcluster.runtime.quirks import pocl_cache
from clcluster.runtime.quirks.outline import outlined
from clcluster.runtime.quirks.pocl_header import SKIP_HEADER, declarations
from clcluster.runtime.source import quote_lines

# -w: PoCL writes its count of warnings straight to standard error.
OPTIONS = "-cl-std=CL1.2 -cl-denorms-are-zero -w"


def is_pocl(handle: cl.Device, versions: tuple[str, ...]) -> bool:
    """Whether this is the CPU, under one of these major versions of PoCL."""
    is_cpu = bool(handle.type & cl.device_type.CPU)
    return is_cpu and handle.platform.name == POCL and handle.driver_version.partition(".")[0] in versions


@contextmanager
def launcher_cache_explained() -> Iterator[None]:
    """Making a Kernel, or declaring its arguments, opens a cache of pyopencl's, and fails if that is unusable."""
    try:
        yield
    except (OSError, sqlite3.Error, pickle.UnpicklingError, EOFError) as error:
        raise DeviceError(
            f"pyopencl cannot use its cache folder, 'pytools' among the user's caches: {error}. "
            "Delete that folder, or set PYOPENCL_NO_CACHE=1."
        ) from error


class Programs:
    """The programs of one device in one context. Threads share them, but not their Kernel objects."""

    def __init__(self, context: cl.Context, handle: cl.Device) -> None:
        self._context, self._handle = context, handle
        self._on_pocl = handle.platform.name == POCL
        self._built: dict[str, Any] = {}
        self._lock = threading.Lock()

    def kernel(self, source: str, entry: str, options: str = OPTIONS) -> cl.Kernel:
        """A new Kernel object for the function `entry` of `source`."""
        key, quick = self._prepared(source, entry, options)
        with self._lock:
            if key not in self._built:
                self._built[key] = self._load(key, entry, options) or self._build(key, source, quick, entry, options)
            return cl.Kernel(self._built[key], entry)

    def has(self, source: str, entry: str) -> bool:
        """Whether it needs no building."""
        key, _ = self._prepared(source, entry, OPTIONS)
        return key in self._built or binaries.load(key) is not None

    def store(self, source: str, entry: str) -> None:
        """Build it for another process. NVIDIA's driver compiles a binary further as it loads, and keeps that too."""
        key, quick = self._prepared(source, entry, OPTIONS)
        self._build(key, source, quick, entry, OPTIONS)
        self._load(key, entry, OPTIONS)

    def _prepared(self, source: str, entry: str, options: str) -> tuple[str, str]:
        """Its key, and the form of it that builds soonest."""
        outlines = is_pocl(self._handle, RuntimeHeuristics.current().outline_pocl_versions)
        quick = outlined(source, entry) if outlines else source
        return self.key(quick, options), quick

    def key(self, source: str, options: str) -> str:
        handle = self._handle
        driver = (handle.platform.name, handle.platform.version, handle.version, handle.driver_version)
        system = (platform.system(), platform.release(), platform.machine())
        return binaries.key(source, options, handle.name, driver, system)

    def _load(self, key: str, entry: str, options: str) -> Any:
        if (binary := binaries.load(key)) and (not self._on_pocl or pocl_cache.can_load(binary, entry)):
            with suppress(cl.Error):  # whatever is wrong with a stored binary, the source is still good
                program = self._program([self._handle], [binary])
                self._compile(program, entry, options)
                return program
        return None

    def _build(self, key: str, source: str, quick: str, entry: str, options: str) -> Any:
        require_address_space(COMPILER_BYTES, "to build a kernel")
        if self._on_pocl:
            options += pocl_cache.options_for_build(entry)
        program = self._build_quickly(source, quick, entry, options) or self._build_as_written(source, entry, options)
        with suppress(cl.Error):
            position = program.get_info(cl.program_info.DEVICES).index(self._handle)
            binaries.store(key, program.get_info(cl.program_info.BINARIES)[position])
        return program

    def _build_quickly(self, source: str, quick: str, entry: str, options: str) -> Any:
        """Build `quick` with PoCL's short header. None if neither differs from the usual, or if that fails."""
        shortens = is_pocl(self._handle, RuntimeHeuristics.current().short_header_pocl_versions)
        header = declarations(quick) if shortens else ""
        if header + quick != source:
            with suppress(cl.Error):
                program = self._program(header + quick)
                self._compile(program, entry, f"{options} {SKIP_HEADER}" if header else options)
                return program
        return None

    def _build_as_written(self, source: str, entry: str, options: str) -> Any:
        program = self._program(source)
        try:
            self._compile(program, entry, options)
        except cl.Error as error:
            raise BuildError(self._report(program, source, entry, error)) from None
        return program

    # pyopencl's public Program warns of any build log and keeps a binary cache of its own, which fails on
    # some drivers. These two methods are the only use of the private class beneath it.
    def _program(self, *content: Any) -> Any:
        private: Any = cl._cl
        return private._Program(self._context, *content)

    def _compile(self, program: Any, entry: str, options: str) -> None:
        program._build(options=options.encode(), devices=[self._handle])
        cl.Kernel(program, entry)  # some drivers report a fault only here

    def _report(self, program: Any, source: str, entry: str, error: cl.Error) -> str:
        log = ""
        with suppress(cl.Error):
            log = program.get_build_info(self._handle, cl.program_build_info.LOG).strip()
        parts = [f"The kernel {entry!r} did not build on {self._handle.name}.", log or str(error)]
        if log and error.code != cl.status_code.BUILD_PROGRAM_FAILURE:
            parts.append(str(error))  # some drivers write a log of a build that went well
        if "unknown target CPU" in log:
            parts.append("This PoCL is older than the processor. Install a newer one, such as pocl-opencl-icd.")
        elif self._on_pocl and "error" not in log:
            parts.append(POCL_CACHE_REMEDY)
        if quoted := quote_lines(source, log):
            parts.append(f"In the rendered source:\n{quoted}")
        return "\n".join(parts)

"""A quick start and end for the command's own process. Importing takes longer than many a job."""

import ctypes
import gc
import math
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any

from clcluster.core.address_space import free_address_space

# scikit-learn and SciPy import these without using them, and that is half of their time.
_SELDOM_USED = ("numpy.f2py", "numpy.testing", "scipy.sparse.linalg", "scipy.special", "scipy.stats")
_RARE_COLLECTIONS, _USUAL_COLLECTIONS = 1_000_000, gc.get_threshold()[0]  # new objects between two


@contextmanager
def own_process() -> Iterator[None]:
    """It changes the whole interpreter, so it is not for a program that calls the command as a function."""
    sys.meta_path.insert(0, _Postponing())
    gc.set_threshold(_RARE_COLLECTIONS)  # imports make no garbage
    try:
        yield
    finally:
        gc.freeze()  # or the interpreter looks through every object as it ends


@contextmanager
def drivers_loading() -> Iterator[None]:
    """Let OpenCL's drivers start while the libraries are imported. pyopencl's own call would hold up every thread."""
    thread = None
    if _is_own_process() and free_address_space() == math.inf:
        from pyopencl import _cl

        with suppress(OSError, AttributeError):  # Windows does not find a function through the library that uses it
            count_platforms = ctypes.CDLL(_cl.__file__).clGetPlatformIDs
            (thread := threading.Thread(target=count_platforms, args=(0, None, ctypes.byref(ctypes.c_uint())))).start()
    try:
        yield
    finally:
        if thread:
            thread.join()


def _is_own_process() -> bool:
    return any(isinstance(finder, _Postponing) for finder in sys.meta_path)


def imports_are_done() -> None:
    """Collect garbage as usual from here on, though not among what the imports have made."""
    if _is_own_process():
        gc.freeze()
        gc.set_threshold(_USUAL_COLLECTIONS)


class _Postponing:
    """Finds those packages for a loader that runs each only once something is asked of it."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name in _SELDOM_USED else None
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _LateLoader(spec.loader.name, spec.loader.path)
            return spec
        return None


class _LateLoader(SourceFileLoader):
    """The standard LazyLoader would run a package at the second `import` of it."""

    def exec_module(self, module: ModuleType) -> None:
        run, lock = super().exec_module, threading.RLock()
        withheld = [vars(module).pop("__path__")]  # so that importing a part of the package asks for it too

        def attribute(name: str) -> Any:
            with lock:
                if withheld:
                    module.__path__ = withheld.pop()
                    run(module)
                    return getattr(module, name)
                return object.__getattribute__(module, name)

        vars(module)["__getattr__"] = attribute

"""Render kernel templates, and quote the rendered text in build errors."""

import re
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from clcluster.runtime.profile import SEGMENT, Profile
from clcluster.runtime.templates import StoredTemplates

C_TYPES: dict[str, type[np.generic]] = {
    "char": np.int8,
    "uchar": np.uint8,
    "short": np.int16,
    "ushort": np.uint16,
    "int": np.int32,
    "uint": np.uint32,
    "long": np.int64,
    "ulong": np.uint64,
    "float": np.float32,
    "double": np.float64,
}


def source_root() -> Path:
    """The folder that holds kernels_cl/ and templates/: the package when installed, else the checkout."""
    package = Path(__file__).resolve().parents[1]
    return package if (package / "kernels_cl").is_dir() else package.parent


@cache
def _lookup() -> StoredTemplates:
    return StoredTemplates(source_root())


def c_type(dtype: np.dtype[Any]) -> str:
    for name, scalar in C_TYPES.items():
        if dtype == scalar:
            return name
    raise TypeError(f"Values of type {dtype} cannot be read on a device; use floats or integers.")


def render(name: str, profile: Profile, dtype: np.dtype[np.floating], group_size: int, **values: Any) -> str:
    """The OpenCL C of kernels_cl/`name`.cl, for one precision and one kind of device."""
    template = _lookup().get_template(f"/kernels_cl/{name}.cl")
    common = {
        "gpu": profile.gpu,
        "ptx": profile.ptx,
        "local_memory": profile.local_memory,
        "real": c_type(dtype),
        "real_bytes": dtype.itemsize,
        "width": profile.vector_width(dtype),
        "tile_vectors": profile.tile_vectors,
        "segment": SEGMENT,
        "group_size": group_size,
    }
    source: str = template.render(**(common | values))
    return source


def scalar_types(source: str, entry: str, dtype: np.dtype[np.floating]) -> list[type[np.generic] | None]:
    """The type of each of a kernel's arguments as its signature declares it; None for a buffer."""
    (signature,) = re.findall(rf"void {entry}\(([^)]*)\)", source)
    types = {**C_TYPES, "real": dtype.type}
    return [None if "*" in argument else types[argument.split()[-2]] for argument in signature.split(",")]


def quote_lines(source: str, log: str) -> str:
    """The numbered lines of `source` around those that a compiler's log points at."""
    lines = source.splitlines()
    # clang writes file:12:5, and older drivers file(12) or "line 12".
    found = re.findall(r":(\d+):\d+|\((\d+)\):|line (\d+)", log)
    named = sorted({int("".join(groups)) for groups in found})[:10]
    shown = sorted({n for at in named for n in (at - 1, at, at + 1) if 1 <= n <= len(lines)})
    return "\n".join(f"{'>' if n in named else ' '}{n:5} | {lines[n - 1]}" for n in shown)

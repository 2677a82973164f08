"""Render kernel templates, and quote the rendered text in build errors."""

import hashlib
import re
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import mako
import numpy as np
from mako.lookup import TemplateLookup
from mako.template import Template

from clcluster.core.files import write_atomically
from clcluster.runtime import binaries
from clcluster.runtime.profile import SEGMENT, Profile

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
_PACKAGE = Path(__file__).resolve().parents[1]
_MODULE_END = b'__M_END_METADATA\n"""\n'  # of every module that Mako writes


def source_root() -> Path:
    """The folder that holds kernels_cl/ and templates/: the package when installed, else the checkout."""
    return _PACKAGE if (_PACKAGE / "kernels_cl").is_dir() else _PACKAGE.parent


class CachedTemplates(TemplateLookup):  # type: ignore[misc]
    """Templates in Mako's module cache, since compiling them can take longer than a small fit."""

    def __init__(self, *folders: Path) -> None:
        super().__init__(
            list(map(str, folders)),
            modulename_callable=_module_path,
            module_writer=lambda code, path: write_atomically(Path(path), code),  # Mako's own ignores a short write
            filesystem_checks=False,
            input_encoding="utf-8",
            strict_undefined=True,
        )

    def get_template(self, uri: str) -> Template:
        with suppress(Exception):  # a fault of the template itself is raised again below
            return super().get_template(uri)
        self.modulename_callable = None  # the cache is unusable, so compile in memory
        return super().get_template(uri)


def _module_path(filename: str, uri: str) -> str:
    """Named by the template's text. Mako goes by file times, which do not tell two installed versions apart."""
    binaries.folder().mkdir(mode=0o700, parents=True, exist_ok=True)
    path = binaries.folder() / "templates" / f"{binaries.key(uri, Path(filename).read_bytes(), mako.__version__)}.py"
    if path.exists() and not path.read_bytes().endswith(_MODULE_END):
        path.unlink()  # it was cut short, and might still run
    return str(path)


@cache
def _lookup() -> TemplateLookup:
    return CachedTemplates(source_root(), _PACKAGE)


def template(uri: str) -> Template:
    return _lookup().get_template(uri)


@cache
def templates_digest(folder: str) -> str:
    """Of the text of kernels_cl/`folder`, and of the shared templates."""
    paths = sorted([*source_root().glob(f"kernels_cl/{folder}/**/*.*"), *source_root().glob("templates/**/*.*")])
    return hashlib.sha256(b"".join(map(Path.read_bytes, paths))).hexdigest()


def c_type(dtype: np.dtype[Any]) -> str:
    for name, scalar in C_TYPES.items():
        if dtype == scalar:
            return name
    raise TypeError(f"Values of type {dtype} cannot be read on a device; use floats or integers.")


def render(name: str, profile: Profile, dtype: np.dtype[np.floating], group_size: int, **values: Any) -> str:
    """The OpenCL C of kernels_cl/`name`.cl, for one precision and one kind of device."""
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
    source: str = template(f"/kernels_cl/{name}.cl").render(**(common | values))
    return source


def parameters_of(source: str, entry: str) -> list[str]:
    """The declaration of each of a kernel's parameters."""
    (signature,) = re.findall(rf"void {entry}\(([^)]*)\)", source)
    return [parameter.strip() for parameter in signature.split(",")]


def scalar_types(source: str, entry: str, dtype: np.dtype[np.floating]) -> list[type[np.generic] | None]:
    """The type of each of a kernel's arguments as its signature declares it; None for a buffer."""
    types = {**C_TYPES, "real": dtype.type}
    return [None if "*" in parameter else types[parameter.split()[-2]] for parameter in parameters_of(source, entry)]


def quote_lines(source: str, log: str) -> str:
    """The numbered lines of `source` around those that a compiler's log points at."""
    lines = source.splitlines()
    # clang writes file:12:5, and older drivers file(12) or "line 12".
    found = re.findall(r":(\d+):\d+|\((\d+)\):|line (\d+)", log)
    named = sorted({int("".join(groups)) for groups in found})[:10]
    shown = sorted({n for at in named for n in (at - 1, at, at + 1) if 1 <= n <= len(lines)})
    return "\n".join(f"{'>' if n in named else ' '}{n:5} | {lines[n - 1]}" for n in shown)

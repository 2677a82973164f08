"""Give PoCL the declarations of only those built-in functions that a source names.

For each program it otherwise parses all of its opencl-c.h, which makes a first fit take 1.3 to 2 times as long.
The declarations are that file's own, with every overload, so the compiled code is the same.
"""

import re
from functools import cache
from pathlib import Path

SKIP_HEADER = "-D_OPENCL_H_"  # the header's include guard

_WHEEL = "pocl_binary_distribution/.libs"
_COMMENT = re.compile(r"/\*.*?\*/|//[^\n]*", re.DOTALL)
_PASTING = re.compile(r"##(?!f\b)")  # but not of a literal and its suffix
_DECLARATION = re.compile(r"\w[\w *]* __ovld [\w ]*?(\w+) ?\([^;]*\);")


def declarations(source: str) -> str:
    """What replaces the header for this source. Empty if the header is not found, or the source pastes names."""
    if _PASTING.search(source):
        return ""
    words = {None, *re.findall(r"\w+", source)}
    return "".join(line for name, line in _header() if name in words)


def find_header(mapped: str) -> Path | None:
    """From the list of a process's mapped files. With two PoCLs among them, a header could be the other's."""
    libraries = set(re.findall(r"/.*/libpocl(?:-\w+)?\.so", mapped))
    prefixes = Path(*libraries).parents[1:3] if len(libraries) == 1 else ()  # of lib, or of lib/x86_64-linux-gnu
    paths = (prefix / package / "share/pocl/include/opencl-c.h" for prefix in prefixes for package in ("", _WHEEL))
    return next(filter(Path.is_file, paths), None)


@cache
def _header() -> list[tuple[str | None, str]]:
    """Each line within the include guard, with the name of the function if it declares one."""
    try:
        path = find_header(Path("/proc/self/maps").read_text(errors="replace"))
        text = _COMMENT.sub("", path.read_text(errors="replace")) if path else ""
    except OSError:
        return []
    guarded = text.partition("#define _OPENCL_H_\n")[2].rpartition("#endif")[0]
    # PoCL has included opencl-c-base.h already.
    lines = [line for line in guarded.splitlines() if line.strip() and "#include" not in line]
    return [(found[1] if (found := _DECLARATION.fullmatch(line)) else None, f"{line}\n") for line in lines]

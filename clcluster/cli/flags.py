"""Rewrites the Python keywords in the library's messages as the command's flags.

The library knows no flags. It names a keyword in backticks, with a Python literal if the value matters:

    `sheet=`         --sheet            `header=True`    --header
    `decimal=","`    --decimal ,        `header=False`   --no-header
"""

import ast
import re
from collections.abc import Collection

_KEYWORD = re.compile(r"`([a-z_]+)=([^`]*)`")
_OTHER_NAMES = {"distributed": "scheduler"}


def with_flags(message: str, flags: Collection[str]) -> str:
    """Only the running command's `flags` are used. Anything else in backticks may be the user's text, and stays."""

    def respell(found: re.Match[str]) -> str:
        name = _OTHER_NAMES.get(found[1], found[1]).replace("_", "-")
        try:
            value = ast.literal_eval(found[2] or "True")
        except (ValueError, SyntaxError, TypeError):
            return found[0]
        if (value is False or value is None) and f"--no-{name}" in flags:
            return f"--no-{name}"
        if f"--{name}" not in flags:
            return found[0]
        return f"--{name}" if value is True else f"--{name} {_as_typed(value)}"

    return _KEYWORD.sub(respell, message)


def _as_typed(value: object) -> str:
    if isinstance(value, dict):  # cofactors by name, as --arcsinh takes them
        return ",".join(f"{name}={_as_typed(item)}".removeprefix("*=") for name, item in value.items())
    return "none" if value is None else str(value)

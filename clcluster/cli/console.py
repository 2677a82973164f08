"""What the commands print. Results go to standard output; warnings, errors and progress to standard error."""

import io
import json
import math
import os
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from typing import Any, TextIO, cast

import clcluster


def printable(text: str) -> str:
    """One line, without the control characters that a file's names could send to the terminal."""
    return re.sub(r"\s*[\x00-\x1f\x7f-\x9f][\s\x00-\x1f\x7f-\x9f]*", " ", text).strip()


def complain(kind: str, message: str) -> None:
    print(f"clcluster: {kind}: {printable(message)}", file=sys.stderr)


def fact(subject: str, text: str) -> str:
    return f"{subject + ':':<12}{printable(text)}"


def fact_printer(talks: bool) -> Callable[[str, str], None]:
    return lambda subject, text: print(fact(subject, text), flush=True) if talks else None


def describe_devices(devices: "Sequence[clcluster.Device]") -> str:
    return ", ".join(f"{device.name} ({device.kind}, id {device.id})" for device in devices)


def json_text(document: Mapping[str, Any]) -> str:
    """Strict JSON in ASCII. Arrays become lists, and what is not a finite number null."""
    return json.dumps(_plain(document), indent=1, allow_nan=False, default=str)


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def print_table(headings: Sequence[str], rows: Sequence[Sequence[str]], text_columns: int = 0) -> None:
    """Print whole cells, the first `text_columns` aligned to the left and the rest to the right."""
    from rich.console import Console
    from rich.table import Table

    table = Table(box=None, pad_edge=False)
    for position, heading in enumerate(headings):
        table.add_column(printable(heading), justify="left" if position < text_columns else "right")
    for row in rows:
        table.add_row(*map(printable, row))
    Console(width=1_000_000, markup=False, emoji=False, highlight=False).print(table)


class _Stream:
    """Keeps the first failure, and drops what is written after it."""

    def __init__(self, stream: TextIO | None) -> None:
        self._stream = stream or io.StringIO()  # None if the process was started without it
        self.failure: OSError | None = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        self._attempt(lambda: self._stream.write(text))
        return len(text)

    def flush(self) -> None:
        self._attempt(self._stream.flush)

    def _attempt(self, action: Callable[[], object]) -> None:
        try:
            action()
        except OSError as error:
            self.failure = self.failure or error
            with suppress(OSError), open(os.devnull, "wb") as nowhere:  # or Python's last flush would fail aloud
                os.dup2(nowhere.fileno(), self._stream.fileno())


@contextmanager
def guarded_streams() -> Iterator[_Stream]:
    """A closed pipe or a full disk under standard output or error does not stop the work. Yields standard output."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a column's name may be in any script
    out = _Stream(sys.stdout)
    with redirect_stdout(cast(TextIO, out)), redirect_stderr(cast(TextIO, _Stream(sys.stderr))):
        yield out

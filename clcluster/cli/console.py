"""What the commands print. Results go to standard output; warnings, errors and progress to standard error."""

import re
import sys
from collections.abc import Sequence

_LONGEST_LIST = 100


def printable(text: str) -> str:
    """One line, without the control characters that a file's names could send to the terminal."""
    return re.sub(r"\s*[\x00-\x1f\x7f-\x9f][\s\x00-\x1f\x7f-\x9f]*", " ", text).strip()


def complain(kind: str, message: str) -> None:
    print(f"clcluster: {kind}: {printable(message)}", file=sys.stderr)


def fact(subject: str, text: str) -> str:
    return f"{subject + ':':<12}{printable(text)}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Sequence[str]) -> str:
    extra = len(names) - _LONGEST_LIST
    return ", ".join(names[:_LONGEST_LIST]) + (f" and {extra:,} more" if extra > 0 else "")


def shows_progress(quiet: bool) -> bool:
    return not quiet and sys.stderr.isatty()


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

"""From a command's INPUT and options to the table that is clustered, with an account of its columns."""

import csv
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from clcluster import io
from clcluster.cli.console import counted, fact, listed
from clcluster.io.reader import naming, read_with_strays
from clcluster.io.table import LeftOut, Table


def load(
    path: Path,
    columns: Sequence[str] | None,
    compensate: bool,
    cofactor: float | None,
    quiet: bool,
    read: Callable[[Path], Table] = read_with_strays,
    allow_missing: bool = False,
) -> tuple[Table, list[str]]:
    """Read, compensate, choose columns and transform. Returns the table and what to call its columns."""
    with naming(path):
        whole = read(path)
        positions, left_out = _choose(whole, columns)
        table = (io.compensate(whole) if compensate else whole).take(positions)
        table.require_finite(allow_missing)
    if cofactor is not None:
        table = io.arcsinh(table, cofactor)

    # From the whole table: a marker's name may be ambiguous although only one of its channels is used.
    all_titles = whole.titles
    titles = [all_titles[position] for position in positions]
    used = [t if t == name else f"{t} [{name}]" for t, name in zip(titles, table.columns, strict=True)]
    steps = ["compensated"] * compensate + ([f"arcsinh(x / {cofactor:g})"] if cofactor else [])
    about = [str(path), counted(len(table.values), "row"), *steps]
    _give_account(about, used, [*whole.left_out, *left_out], quiet, chosen=bool(columns))
    return table, titles


def load_genes(path: Path, columns: Sequence[str] | None, transpose: bool, log_cpm: bool, quiet: bool) -> Table:
    """Read, transpose, choose conditions and transform. Values may be missing."""
    with naming(path):
        whole = read_with_strays(path, expression=True)
        if transpose:
            whole = io.transpose(whole)
        positions, left_out = _choose(whole, columns, expression=True)
        table = whole.take(positions)
        table.require_finite(allow_missing=True)
        if log_cpm:
            table = io.log_cpm(table)
    about = [str(path), counted(len(table.values), "gene"), counted(len(positions), "condition")]
    about += ["transposed"] * transpose + ["log2(1 + CPM)"] * log_cpm
    _give_account(about, table.columns, [*whole.left_out, *left_out], quiet, chosen=bool(columns))
    return table


def _give_account(
    about: Sequence[str], used: Sequence[str], left_out: Sequence[LeftOut], quiet: bool, chosen: bool
) -> None:
    account = [fact("Columns", listed(used)), fact("Left out", _by_reason(left_out))]
    if not quiet:
        print(fact("Input", ", ".join(about)))
        print(*account, sep="\n", flush=True)
    elif not chosen:
        print(*account, sep="\n", file=sys.stderr)  # a choice made for the user is never silent


def _choose(table: Table, columns: Sequence[str] | None, expression: bool = False) -> tuple[list[int], list[LeftOut]]:
    if not columns:
        positions, left_out = io.default_columns(table, expression=expression)
        if not positions:
            raise ValueError(f"no column looks like a measurement: {_by_reason(left_out)}; use --columns")
        return positions, left_out

    wanted = [name for option in columns for name in _split(option, table)]
    if not wanted:
        raise ValueError("--columns names no column")
    positions = io.find_columns(table, wanted)
    chosen = set(positions)
    return positions, [LeftOut(t, "not in --columns") for n, t in enumerate(table.titles) if n not in chosen]


def _split(option: str, table: Table) -> list[str]:
    """The names in one --columns. A name with a comma in it stands alone, or in double quotes."""
    if option and option in (*table.columns, *(table.markers or ())):
        return [option]
    rows = csv.reader(option.splitlines(), skipinitialspace=True)
    return [name.strip() for row in rows for name in row if name.strip()]


def _by_reason(left_out: Sequence[LeftOut]) -> str:
    groups: dict[str, list[str]] = {}
    for name, reason in left_out:
        groups.setdefault(reason, []).append(name)
    return "; ".join(f"{listed(names)} ({reason})" for reason, names in groups.items()) or "none"

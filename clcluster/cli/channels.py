"""Which of a table's columns are used: by the options, a model or the first file."""

import csv
import re
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from clcluster import io
from clcluster.cli.console import listed
from clcluster.errors import warn
from clcluster.io.table import LeftOut, Table

Choice = tuple[list[int], list[LeftOut]]


def choose(table: Table, option: Sequence[str] | None, expression: bool, truth: int | None) -> Choice:
    """By --columns, or else by default. The column at `truth` is never chosen."""
    if not option:
        positions, left_out = io.default_columns(table, expression=expression)
        # A gene without values is an empty column once the table is transposed.
        empty = np.flatnonzero(np.isnan(np.fmax.reduce(table.values))).tolist() if expression else []
        reasons = {position: "empty" for position in empty if position not in table.strays} | {truth: "--truth"}
        titles = table.titles
        left_out += [LeftOut(titles[position], reasons[position]) for position in positions if position in reasons]
        positions = [position for position in positions if position not in reasons]
        if not positions:
            raise ValueError(f"no column looks like a measurement: {by_reason(left_out)}; use --columns")
        return positions, left_out

    if not (wanted := named(table, option)):
        raise ValueError("--columns names no column")
    return _with_rest(table, io.find_columns(table, wanted), "not in --columns")


def named(table: Table, option: Sequence[str]) -> list[str]:
    """The names that --columns lists."""
    return [name for text in option for name in ([text] if _is_name(text, table) else split_list(text))]


def match(table: Table, columns: Sequence[str], markers: Sequence[str] | None, owner: str, file: str) -> Choice:
    """The columns that `owner` uses, in its order. Columns that share a name are told apart by marker, or by order."""
    places, uses, seen = defaultdict(list), Counter(columns), Counter[str]()
    for position, name in enumerate(table.columns):
        places[name].append(position)
    positions = []
    for name, marker in zip(columns, markers or [""] * len(columns), strict=True):
        found = places[name]
        stained = [position for position in found if table.markers and table.markers[position] == marker]
        if len(stained) == 1 and uses[name] == 1:
            positions += stained
        elif len(found) == uses[name]:
            positions.append(found[seen[name]])
            seen[name] += 1
        else:
            # A table that was exported from an FCS file may be headed by the markers.
            by_marker = table.markers is None and not found and places[marker]
            try:
                positions += io.find_columns(table, [marker if by_marker else name])
            except ValueError as error:
                raise ValueError(f"{owner} uses {name!r}{f' ({marker})' if marker else ''}, but {error}") from None
    if len(set(positions)) < len(positions):
        twice = Counter(positions).most_common(1)[0][0]
        raise ValueError(f"{owner} uses several columns for which there is only {table.columns[twice]!r}")
    if markers and table.markers:
        pairs = zip(columns, markers, (table.markers[position] for position in positions), strict=True)
        if changed := [f"{name} has {new}, not {old}" for name, old, new in pairs if old and new and old != new]:
            warn(f"{file}: the markers differ from those of {owner}: {'; '.join(changed)}")
    return _with_rest(table, positions, f"not used by {owner}")


def unnamed_width(columns: Sequence[str], left_out: Sequence[LeftOut] = ()) -> int | None:
    """How many columns a table has, if their names are only those that a reader gives to number them."""
    for word in ("column", "row"):  # rows become columns by transposing
        numbers = [re.fullmatch(f"{word}([0-9]{{1,9}})", name) for name in (*columns, *(name for name, _ in left_out))]
        if all(numbers[: len(columns)]):
            return max(int(number[1]) for number in numbers if number)
    return None


def by_reason(left_out: Sequence[LeftOut]) -> str:
    groups: dict[str, list[str]] = {}
    for name, reason in left_out:
        groups.setdefault(reason, []).append(name)
    return "; ".join(f"{listed(names)} ({reason})" for reason, names in groups.items()) or "none"


def _with_rest(table: Table, positions: list[int], reason: str) -> Choice:
    chosen = set(positions)
    return positions, [LeftOut(title, reason) for n, title in enumerate(table.titles) if n not in chosen]


def _is_name(text: str, table: Table) -> bool:
    return bool(text) and text in (*table.columns, *(table.markers or ()))


def split_list(text: str) -> list[str]:
    """The items between commas. One with a comma in it stands in double quotes."""
    rows = csv.reader(text.splitlines(), skipinitialspace=True)
    return [item.strip() for row in rows for item in row if item.strip()]

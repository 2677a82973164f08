"""Which of a table's columns are used: by the options, by default, or to match a model or the first file."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import zip_longest

import numpy as np

from clcluster import io
from clcluster.core.phrases import listed, split_list
from clcluster.io.fcs.channel_names import bare_name, is_named_compensated, split_heading
from clcluster.io.fcs.channels import is_cytometry
from clcluster.io.names import fold, words
from clcluster.io.source import naming
from clcluster.io.table import LeftOut, Table
from clcluster.workflow.preparation.request import Request

Choice = tuple[list[int], list[LeftOut]]
"""The positions of the columns that are used, and why each other one is not."""


def choose(table: Table, request: Request, truth: int | None, of_panel: Choice | None = None) -> Choice:
    """By the request's `columns`, else by the panel, else by default; less those that it excludes.

    `truth` is no default column.
    """
    unwanted = dict.fromkeys(_excluded(table, request.exclude), "`exclude=`")
    if request.columns:
        if not (wanted := named(table, request.columns)):
            raise ValueError("`columns=` names no column")
        positions, left_out = _with_rest(table, io.find_columns(table, wanted), "not in `columns=`")
    elif of_panel:
        if not of_panel[0]:
            raise ValueError("`panel=` gives no channel to cluster on; mark some as type, or use `columns=`")
        positions, left_out = of_panel
    else:
        every = list(range(len(table.columns)))
        positions, left_out = (every, []) if table.chosen else io.default_columns(table, expression=request.genes)
        # A gene without values is an empty column once the table is transposed.
        empty = (
            np.flatnonzero(np.isnan(np.fmax.reduce(table.values))).tolist() if request.genes or table.transposed else []
        )
        unwanted |= {position: "empty" for position in empty if position not in table.invalid_cells}
        unwanted |= {} if truth is None else {truth: "`truth=`"}
    titles = table.titles
    left_out += [LeftOut(titles[position], unwanted[position]) for position in positions if position in unwanted]
    positions = [position for position in positions if position not in unwanted]
    if not positions:
        raise ValueError(f"no column looks like a measurement: {by_reason(left_out)}; use `columns=`")
    return positions, left_out


def named(table: Table, option: Sequence[str]) -> list[str]:
    """The names in an option, each of whose items is one name or a list with commas."""
    known = {*table.columns, *(table.markers or ())} - {""}
    return [name for text in option for name in ([text] if text in known else split_list(text))]


def match(table: Table, columns: Sequence[str], markers: Sequence[str] | None, owner: str) -> Choice:
    """The columns that `owner` uses, in its order. Columns that share a name are told apart by marker, or by order."""
    places, uses, seen = defaultdict(list), Counter(columns), Counter[str]()
    for position, name in enumerate(table.columns):
        places[name].append(position)
    positions = []
    for name, marker in zip_longest(columns, markers or ()):
        found = places[name]
        stained = [position for position in found if table.markers and table.markers[position] == marker]
        if len(stained) == 1 and uses[name] == 1:
            positions += stained
        elif len(found) == uses[name]:
            positions.append(found[seen[name]])
            seen[name] += 1
        else:
            try:
                positions += _exported_as(table, name, marker) or io.find_columns(table, [name])
            except ValueError as error:
                raise ValueError(f"{owner} uses {name!r}{f' ({marker})' if marker else ''}, but {error}") from None
    if is_cytometry(table):
        positions = _preferring_compensated(table, positions)
    if len(set(positions)) < len(positions):
        twice = Counter(positions).most_common(1)[0][0]
        raise ValueError(f"{owner} uses several columns for which there is only {table.columns[twice]!r}")
    return _with_rest(table, positions, f"not used by {owner}")


def other_stains(table: Table, positions: Sequence[int], markers: Sequence[str] | None) -> dict[str, str]:
    """The channels among these that carry another marker than the one expected, each with a phrase that says so."""
    if not (markers and table.markers):
        return {}
    stains = [(table.columns[n], table.markers[n], old) for n, old in zip(positions, markers, strict=True)]
    return {name: f"{name} has {new}, not {old}" for name, new, old in stains if not _may_be_one_stain(name, new, old)}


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


def _excluded(table: Table, option: Sequence[str]) -> list[int]:
    """A marker stands for all its channels, and a column of text needs no excluding."""
    positions, texts = [], {fold(name) for name, _ in table.left_out}
    for name in named(table, option):
        stained = [position for position, marker in enumerate(table.markers or ()) if fold(marker) == fold(name)]
        with naming("`exclude=`"):
            positions += stained or ([] if fold(name) in texts else io.find_columns(table, [name]))
    return positions


def _exported_as(table: Table, name: str, marker: str | None) -> list[int]:
    """The one column that is this channel under an export's name, such as "Comp-PE-A :: CD4" or "CD4"; or none.

    `marker` is None if the name is not from an FCS file. In other tables, "x_1" and "x1" may be two columns.
    """
    if marker is None and not is_cytometry(table):
        return []
    found = [position for position, other in enumerate(table.columns) if bare_name(other) == bare_name(name) != ""]
    if not found and marker and table.markers is None:
        found = [n for n, other in enumerate(table.columns) if marker in (other, split_heading(other)[1])]
    return found if len(found) == 1 else []


def _preferring_compensated(table: Table, positions: list[int]) -> list[int]:
    """An export may hold a channel both raw and compensated. The table then counts as compensated."""
    twins = {bare_name(name): position for position, name in enumerate(table.columns) if is_named_compensated(name)}
    return [twins.get(bare_name(table.columns[position]), position) for position in positions]


def _may_be_one_stain(channel: str, one: str, other: str) -> bool:
    """People type "HLA-DR", "HLADR" and "HLA DR FITC" for one stain, and instruments repeat the channel for none."""
    spellings = [bare_name(marker) for marker in (one, other)]
    if "" in spellings or bare_name(channel) in spellings:
        return True
    shorter, longer = sorted((one, other), key=lambda marker: len(bare_name(marker)))
    parts = words(longer).split()
    runs = ("".join(parts[first:end]) for first in range(len(parts)) for end in range(first + 1, len(parts) + 1))
    return words(shorter).replace(" ", "") in runs


def _with_rest(table: Table, positions: list[int], reason: str) -> Choice:
    chosen = set(positions)
    return positions, [LeftOut(title, reason) for n, title in enumerate(table.titles) if n not in chosen]

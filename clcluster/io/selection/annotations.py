"""Finds the columns of numbers that name, count, group or describe the rows, and so measure nothing.

Some patterns of values are enough under any heading. The others also occur in measurements, and need one that fits.
"""

import math
import re
from collections import Counter

import numpy as np

from clcluster.core.errors import warn
from clcluster.core.types import Floats
from clcluster.io import names
from clcluster.io.table import Table, row_blocks

_JUDGED_ROWS = 1 << 16
_JUDGED_CELLS = 1 << 22
_FEWEST_JUDGED = 64
_SHORTEST_COUNTER = 20  # fewer numbers in even steps may well be measurements
_SHORTEST_ROW_COUNTER = 12  # unless they are 1, 2, 3 or 0, 1, 2
_BY_CHANCE = 1e-3  # that some column of measurements in a table has so few repeats
_NEIGHBOURS_PER_REPEAT = 20  # an identifier may be repeated by mistake, but far less often than chance has it
_MOSTLY = 0.9
_LARGEST_SMALL_CODE = 31  # gates and classes are seldom more
_FEW_CODES = 12
_UNIX_TIMES = (6e8, 2.5e9)  # seconds: 1989 to 2049

_FEWEST_GENES = 20  # among fewer, one sample may be above another throughout
_LONGEST_FRACTION = 0.1  # a gene is short beside its distance from the chromosome's start
_SHORTEST_GENES = 100  # bases, of the median gene
_MOST_CHROMOSOMES = 100
_MOST_ANNOTATIONS = 16  # columns that may stand before the samples


def _first_rows(table: Table) -> Floats:
    """Enough rows to judge what a column holds."""
    count = min(_JUDGED_ROWS, max(_FEWEST_JUDGED, _JUDGED_CELLS // max(1, len(table.columns))))
    return np.asarray(table.values[:count])


def _are_whole(cells: Floats) -> bool:
    """Whether all the cells that are present are whole numbers."""
    return all(np.array_equal(cells[rows], np.round(cells[rows]), equal_nan=True) for rows in row_blocks(cells))


def find_identifiers(table: Table, expression: bool) -> list[str | None]:
    """For each column: "identifier", "labels", "row counter", or None for a measurement."""
    sample = _first_rows(table)
    start = sample[:_FEWEST_JUDGED]
    whole = np.flatnonzero(((start == np.round(start)) | np.isnan(start)).all(axis=0)).tolist()
    by_name = {n: why for n in whole if (why := _by_name_and_values(table, n, sample[:, n]))}
    by_values = {
        n: why for n in _mostly_distinct(sample, whole) if (why := _by_values(table, n, sample[:, n], expression))
    }
    # Several columns that hold the same numbers in other orders are ranks, or the levels of a design.
    shuffles = Counter(np.sort(sample[:, n]).tobytes() for n, why in by_values.items() if why == "identifier")
    by_values = {n: why for n, why in by_values.items() if shuffles[np.sort(sample[:, n]).tobytes()] < 2}
    if len(by_name | by_values) == len(table.columns):  # a table of ranks, say: there is nothing else to identify
        by_values = {}
    reasons = by_values | by_name
    return [reasons[n] if n in reasons and _are_whole(table.values[:, n]) else None for n in range(len(table.columns))]


def _mostly_distinct(sample: Floats, positions: list[int]) -> list[int]:
    """All the columns are sorted at once, since a table of counts may have very many."""
    ordered = np.sort(sample[: 4 * _FEWEST_JUDGED, positions], axis=0)
    is_distinct = (ordered[1:] == ordered[:-1]).sum(axis=0) <= (1 - _MOSTLY) * len(ordered)
    return [position for position, keep in zip(positions, is_distinct, strict=True) if keep]


def _by_values(table: Table, position: int, column: Floats, expression: bool) -> str | None:
    cells = column[np.isfinite(column)].astype(np.float64)
    steps = np.diff(cells)
    counts_up = bool((steps == 1).all())
    if len(cells) >= _SHORTEST_ROW_COUNTER and counts_up and cells[0] in (0, 1):
        return "row counter"
    if len(cells) < _SHORTEST_COUNTER:
        return None
    # A clock ticks evenly and never repeats, and yet time may be what is measured.
    is_unix_time = any(_UNIX_TIMES[0] < cells.min() / unit <= cells.max() / unit < _UNIX_TIMES[1] for unit in (1, 1e3))
    if table.markers is not None or names.is_time(table.columns[position]) or (is_unix_time and not counts_up):
        return None
    # Multiples of a step, such as 400, 405, 410, are an axis of measurement. And a gene may rise evenly.
    is_even = steps[0] and (steps == steps[0]).all() and (abs(steps[0]) == 1 or cells[0] % steps[0])
    if is_even and not expression:
        return "row counter"
    return "identifier" if _avoid_repeats(cells, len(table.columns)) else None


def _avoid_repeats(cells: Floats, n_columns: int) -> bool:
    """Whether the numbers are distinct where chance would have repeated some.

    Of two measurements that differ by at most 1, a third are equal, whatever their distribution. So many
    neighbours, such as 17 and 18, without a repeat show that the numbers were handed out.
    """
    gaps = np.diff(np.sort(cells))
    n_neighbours = np.count_nonzero(gaps == 1) - _NEIGHBOURS_PER_REPEAT * np.count_nonzero(gaps == 0)
    return bool(n_neighbours >= math.log(_BY_CHANCE / n_columns, 2 / 3))


def _by_name_and_values(table: Table, position: int, column: Floats) -> str | None:
    name = table.columns[position]
    is_numbering = position == 0 and names.is_numbering(name)
    reason = "identifier" if names.is_identifier(name) or is_numbering else "labels" if names.is_label(name) else None
    if reason is None or table.markers is not None:
        return reason
    cells = column[np.isfinite(column)].astype(np.float64)
    if is_numbering:
        return reason if is_increasing(cells) else None
    if not len(cells) or _are_codes(cells):
        return reason
    if reason == "labels":
        return None
    is_distinct = len(np.unique(cells)) >= _MOSTLY * len(cells)  # some may be repeated by mistake
    is_ordered = np.count_nonzero(np.diff(cells) >= 0) >= _MOSTLY * (len(cells) - 1)  # each sample may start again
    # The subjects of repeated measurements come in any order, and as often as they were measured.
    return reason if is_distinct or is_ordered or (names.is_key(name) and cells.min() >= -1) else None


def is_increasing(cells: Floats) -> bool:
    return bool((cells[1:] > cells[:-1]).all())


def _are_codes(cells: Floats) -> bool:
    """Whether the numbers are small, or are used over and over as the numbers of groups are. -1 is for no group."""
    codes, uses = np.unique(cells, return_counts=True)
    if codes[0] >= -1 and codes[-1] <= _LARGEST_SMALL_CODE:
        return True
    if np.median(uses) < 2:
        return False
    gaps = np.diff(codes)
    are_numbered = abs(codes[0]) <= 1 and len(codes) >= _MOSTLY * codes[-1]
    are_scattered = len(codes) <= _FEW_CODES or 2 * np.count_nonzero(gaps == gaps.min()) < len(gaps)
    return bool(are_numbered or are_scattered)


def gene_annotations(table: Table) -> dict[int, str]:
    """The columns that describe the genes in a table of expression, such as their number, place and length, and why."""
    sample, headings = _first_rows(table), [names.words(name) for name in table.columns]
    found = _bounds(sample, headings)
    has_bounds = bool(found)
    for position, heading in enumerate(headings):
        is_code, is_length = names.is_locus(heading), heading.endswith("length")
        if (is_code or is_length) and len(cells := sample[np.isfinite(sample[:, position]), position]):
            if is_length and cells.min() > 0 and (has_bounds or np.median(cells) >= _SHORTEST_GENES):
                found.append(position)
            if is_code and _are_whole(cells) and cells.min() >= -1 and cells.max() <= _MOST_CHROMOSOMES:
                found.append(position)
    reasons = dict.fromkeys(found, "annotation")
    if table.index is None and not names.is_time(table.columns[0]) and _are_gene_numbers(sample):
        reasons.setdefault(0, "identifier")
    return reasons | {n: "reads of no gene" for n, name in enumerate(table.columns) if names.is_read_tally(name)}


def genes_only(table: Table, file_name: str = "") -> Table:
    """Without the rows that tally unassigned reads, which would be scored as genes and distort counts per million."""
    if tallies := list(filter(names.is_read_tally, table.index or ())):
        about = f"{file_name}: " if file_name else ""
        warn(f"{about}left out the rows that count reads of no gene: {', '.join(dict.fromkeys(tallies))}")
        return table.take_rows([not names.is_read_tally(name) for name in table.index or ()])
    return table


def _bounds(sample: Floats, headings: list[str]) -> list[int]:
    """A start and the end beside it: whole numbers, the second never the smaller, and either headed so or close."""
    found = []
    for position in range(len(headings) - 1):
        is_named = "start" in headings[position] and bool(re.search("end|stop", headings[position + 1]))
        if not is_named and position >= _MOST_ANNOTATIONS:
            continue
        pairs = sample[:, position : position + 2]
        start, end = pairs[np.isfinite(pairs).all(axis=1)].T
        if len(start) and _are_whole(pairs) and (end >= start).all():
            longest = _LONGEST_FRACTION * min(np.median(start), start.std())
            is_close = (end > start).all() and np.median(end - start) < longest
            if is_named or (is_close and len(start) >= _FEWEST_GENES):
                found += [position, position + 1]
    return found


def _are_gene_numbers(sample: Floats) -> bool:
    """Samples are measured alike, so distinct whole numbers before nothing but fractions are none."""
    first, others = sample[:, 0], sample[:, 1:]
    if len(first) < _FEWEST_GENES or not others.size or not _are_whole(first):
        return False
    return len(np.unique(first)) == len(first) and bool((np.abs(others - np.round(others)) > 0).any(axis=0).all())

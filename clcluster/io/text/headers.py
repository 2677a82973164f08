"""Tells titles, the header and a row of units from a text table's first rows of data."""

import math
import re
from collections.abc import Sized
from contextlib import suppress
from itertools import chain, pairwise

import numpy as np

from clcluster.core.types import Floats
from clcluster.io.names import is_identifier, is_numbering, is_time
from clcluster.io.text.cells import DASHES, ERRORS, MINUS, is_word, looks_numeric
from clcluster.io.text.delimiters import has_number
from clcluster.io.text.documents import Record

_BY_CHANCE = 1e-3  # a pattern that a row of data shows less often than this is a sign
_FEWEST_ROWS = 5  # below a row, to show that it is unlike them, unless they are long
_LONG_ROW = 7  # so many numbers are in order by chance less than once in a thousand rows
_FAR = 1.5  # ranges of a column beyond its other values...
_FAR_ROWS = 60  # ...or this over the number of rows, since a few rows do not show the whole range
_MOST_COLUMNS = 0.8


def count_titles(sample: list[Record], width: int) -> int:
    """How many records stand above the header, or above the data if there is none."""
    if width == 1:
        return max(0, next((count for count, (_, (cell, *_)) in enumerate(sample) if not is_word(cell)), 0) - 1)
    rows = [record.fields for record in sample if len(record.fields) == width and has_number(record.fields)]
    filled = [n for n in range(width) if any(row[n] for row in rows)]
    after_numbers = False
    for count, ((line, fields), (next_line, below)) in enumerate(pairwise(sample)):
        # A lone phrase heads no table of three columns, nor a header that is one field short.
        is_phrase = is_word(fields[0]) and not any(fields[1:]) and len(filled) > 2
        is_phrase = is_phrase and not are_alike(fields[0], below[0])
        if is_phrase and has_number(below) and len(below) >= width - 1 and 2 * sum(map(bool, below)) > len(filled):
            return count + 1
        if has_number(fields):
            is_setting = is_word(fields[0]) and not any(fields[2:]) and len(filled) > 2  # such as "Plate,7,"
            is_full = len(fields) == width and 2 * sum(map(bool, fields)) > width
            if not any(map(is_word, fields)) or (is_full and not is_setting):
                break
            after_numbers = True
            continue
        is_note = after_numbers and not any(map(is_word, fields[1:]))  # or a row of missing values
        is_set_apart = next_line > line + 1 and len(below) == width and all(map(is_word, below))
        if is_note or is_set_apart:
            continue
        if (len(fields) >= width and not any(fields[width:]) and all(fields[n] for n in filled if n)) or (
            len(below) == width and has_number(below)
        ):
            return count
    return 0


def find_header(first: Record, body: list[list[str]], width: int, notes: list[str], certain: bool) -> list[str] | None:
    """The column names, or None if the first record is data."""
    line, fields = first
    if len(fields) == width - 1 and body:
        if not any(row[-1] for row in body):  # the rows end in a delimiter
            return find_header(Record(line, [*fields, ""]), body, width, notes, certain)
        # R writes no heading over its row names. Numbers alone could as well be a short row, or, under a
        # single name, one column with decimal commas.
        names = [row[0] for row in body]
        if certain or (width > 2 and not has_number(fields) and len(set(names)) == len(names)):
            return ["", *fields]
        if all(map(is_word, names)) and not (is_word(fields[0]) and has_number(fields)):
            return ["", *fields]
    if len(fields) < width or any(fields[width:]):
        remedy = f"correct it, or use `skip_lines={line}`"
        if len(fields) == width - 1:
            remedy += ", or `header=True` if the first column has no heading"
            remedy += ', or `decimal=","` for one column' if width == 2 else ""
        raise ValueError(f"line {line} has {count_fields(fields)}, but most rows below it have {width}; {remedy}")

    fields = fields[:width]
    if certain:
        return fields
    measured = measured_columns(body, width)
    numbers = [fields[n] for n in measured if looks_numeric(fields[n])]
    if not numbers:
        return fields if not measured or any(is_word(fields[n]) for n in measured) else None
    is_plausible = _could_be_headings(numbers)
    is_headed = is_identifier(fields[0]) or is_numbering(fields[0]) or is_time(fields[0])
    is_headed = is_headed and not any(are_alike(fields[0], row[0]) for row in body)  # id_1 above id_2 is a name
    if is_plausible and is_headed:
        return fields

    # A word that recurs below, like "ND", stands for a missing value.
    columns = ((fields[n], [row[n] for row in body]) for n in measured if is_word(fields[n]))
    has_word = any(any(cells) and word not in cells for word, cells in columns)
    tops_keys = not fields[0] and len({row[0] for row in body if row[0].isdecimal()}) == len(body)
    n_signs = _count_signs(fields, body)
    if fields == [str(n) for n in range(width)] and len(body) >= _FEWEST_ROWS:  # as pandas heads unnamed columns
        is_alone = width > 2 and not any(map(_count_up, body))
        n_signs += is_alone if any(map(_is_whole, chain(*body))) else 2
    if (
        n_signs + (not fields[0]) > 1
        or (is_plausible and (has_word or tops_keys))
        or ((is_headed or not fields[0]) and _have_names(body))
    ):
        notes.append(f"line {line} holds numbers but is taken for the header; if it is data, use `header=False`")
        return fields
    if n_signs or (is_plausible and not fields[0] and all(row[0] for row in body)):
        raise ValueError(f"line {line} holds numbers, but unlike those below it; use `header=True` or `header=False`")
    return None


def may_be_headings(fields: list[str], header: list[str], body: list[list[str]]) -> bool:
    """Whether a row of numbers that alone has no name may be the header's second line.

    It may if the first line leaves columns without a name of their own, or if its numbers are like headings.
    """
    if fields[0] or len(fields) != len(header) or not has_number(fields) or not _have_names(body):
        return False
    names = [name for name, field in zip(header, fields, strict=True) if field]
    return not all(names) or len(set(names)) < len(names) or _count_signs(fields, body) > 0


def are_units(fields: list[str], body: list[list[str]]) -> bool:
    """Whether a row has words or dashes above several columns of numbers, and no number or name.

    What recurs below, like a dash or "ND", stands for a missing value instead.
    """
    if not body or len(fields) != len(body[0]) or has_number(fields):
        return False
    numeric = {n for n in range(len(fields)) if any(looks_numeric(row[n]) for row in body)}
    names = [field for n, field in enumerate(fields) if n not in numeric and is_word(field)]
    units = [fields[n] for n in numeric if fields[n] in DASHES or is_word(fields[n])]
    is_named = any(name.lower() not in ("unit", "units") for name in names)
    return len(units) > 1 and not is_named and set(units).isdisjoint(chain(ERRORS, *body))


def count_fields(fields: Sized) -> str:
    return "1 field" if len(fields) == 1 else f"{len(fields)} fields"


def measured_columns(body: list[list[str]], width: int) -> list[int]:
    return [n for n in range(width) if 2 * sum(is_word(row[n]) for row in body) <= len(body)]


def _could_be_headings(numbers: list[str]) -> bool:
    """Years, time points and wavelengths are distinct whole numbers, or rise along the row."""
    if all(number.isdecimal() for number in numbers):
        return len(set(numbers)) == len(numbers)
    with suppress(ValueError):
        return len(numbers) > 3 and all(float(a) < float(b) for a, b in pairwise(numbers))
    return False


def _count_up(cells: list[str]) -> bool:
    return all(map(str.isdecimal, cells)) and all(float(b) - float(a) == 1 for a, b in pairwise(cells))


def _have_names(body: list[list[str]]) -> bool:
    return all(row[0] for row in body) and 2 * sum(is_word(row[0]) for row in body) > len(body)


def are_alike(name: str, other: str) -> bool:
    """Whether two names differ in nothing but their digits."""
    return re.split(r"\d+", name) == re.split(r"\d+", other)


def _count_signs(fields: list[str], body: list[list[str]]) -> int:
    """In how many ways a row's numbers are like headings, such as wavelengths or years, and unlike those below them.

    The signs are: it is far from all the others; it alone is whole; it alone is in order, or in even steps.
    One is ambiguous, and two settle it.
    """
    numeric = [n for n in measured_columns(body, len(fields)) if looks_numeric(fields[n])]
    row, body = [fields[n] for n in numeric], [[other[n] for n in numeric] for other in body]
    first = np.array([_number(cell) for cell in row])
    if len(row) < 2 or len(body) < (2 if len(row) >= _LONG_ROW else _FEWEST_ROWS) or not np.isfinite(first).all():
        return 0
    steps = np.diff(first)
    is_ordered, n_distinct = bool((steps >= 0).all() or (steps <= 0).all()), len(set(first))
    if n_distinct < len(first) and not (is_ordered and n_distinct > 2):  # replicates stand side by side
        return 0
    below = np.array([[_number(cell) for cell in other] for other in body])
    with np.errstate(all="ignore"):  # a column may be empty or infinite
        n_signs = _alone_is_whole(row, body) + (is_ordered and _alone_is_ordered(first, below))
        # Wavelengths and doses are never negative, so a far row that is, in no order, is an outlier.
        may_be_headings = n_signs > 0 or (first >= 0).all() or (is_ordered and len(first) > 2)
        return n_signs + (bool(may_be_headings) and _is_far(first, below))


def _number(cell: str) -> float:
    try:
        return float(cell.replace(MINUS, "-").replace(",", "."))
    except ValueError:
        return math.nan


def _is_whole(cell: str) -> bool:
    return cell.lstrip("-").isdecimal()


def _is_far(first: Floats, below: Floats) -> bool:
    lowest, highest = np.fmin.reduce(below), np.fmax.reduce(below)
    margin = max(_FAR, _FAR_ROWS / len(below)) * np.where(highest > lowest, highest - lowest, np.abs(highest))
    return bool(np.mean((first < lowest - margin) | (first > highest + margin)) >= _MOST_COLUMNS)


def _alone_is_whole(row: list[str], body: list[list[str]]) -> bool:
    """Going by how the numbers are typed, in the columns that are mostly of fractions."""
    if not all(map(_is_whole, row)) or any(all(map(_is_whole, other)) and len(set(other)) > 1 for other in body):
        return False
    columns = [[cell for cell in column if not math.isnan(_number(cell))] for column in zip(*body, strict=True)]
    counts = [(sum(map(_is_whole, column)), len(column)) for column in columns]
    fractional = [(n_whole, n_cells) for n_whole, n_cells in counts if 2 * n_whole < n_cells]
    if len(fractional) < 2:
        return False
    n_whole, n_cells = map(sum, zip(*fractional, strict=True))
    return bool(((n_whole + 0.5) / (n_cells + 1)) ** len(fractional) < _BY_CHANCE)


def _alone_is_ordered(first: Floats, below: Floats) -> bool:
    steps, others = np.diff(first), np.diff(below, axis=1)
    in_order = 2 / math.factorial(min(len(set(first)), 2 * _LONG_ROW))
    if in_order < _BY_CHANCE and not (others * np.sign(steps.sum()) >= 0).all(axis=1).any():
        return True
    is_even = np.isclose(others, others[:, :1]).all(axis=1) & (others[:, 0] != 0)
    if len(first) < 3 or not np.allclose(steps, steps[0]) or is_even.any():
        return False
    # Each number after the second must hit one of the values that the table's digits allow.
    values = np.unique(below[np.isfinite(below)])
    n_values = np.ptp(values) / np.diff(values).min() + 1 if len(values) > 1 else 1
    return bool(in_order * (1 / n_values) ** (len(first) - 2) < _BY_CHANCE)

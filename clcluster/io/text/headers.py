"""Tells titles, the header and a row of units from a text table's first rows of data."""

import re
from collections.abc import Sized
from contextlib import suppress
from itertools import chain, pairwise

from clcluster.io.names import is_identifier, is_numbering, is_time
from clcluster.io.text.cells import DASHES, ERRORS, is_word, looks_numeric
from clcluster.io.text.delimiters import has_number
from clcluster.io.text.documents import Record
from clcluster.io.text.numeric_headers import count_signs

_FEWEST_ROWS = 5  # below a row, to show that it is unlike them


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
    if fields == [str(n) for n in range(width)]:  # as pandas heads unnamed columns
        is_alone = width > 2 and len(body) >= _FEWEST_ROWS and not any(_count_up(row) for row in body)
        n_signs += 2 if _are_fractions(body) else is_alone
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


def _count_signs(fields: list[str], body: list[list[str]]) -> int:
    numeric = [n for n in measured_columns(body, len(fields)) if looks_numeric(fields[n])]
    return count_signs([fields[n] for n in numeric], [[row[n] for n in numeric] for row in body])


def _count_up(cells: list[str]) -> bool:
    return all(map(str.isdecimal, cells)) and all(float(b) - float(a) == 1 for a, b in pairwise(cells))


def _have_names(body: list[list[str]]) -> bool:
    return all(row[0] for row in body) and 2 * sum(is_word(row[0]) for row in body) > len(body)


def are_alike(name: str, other: str) -> bool:
    """Whether two names differ in nothing but their digits."""
    return re.split(r"\d+", name) == re.split(r"\d+", other)


def _are_fractions(body: list[list[str]]) -> bool:
    return len(body) >= _FEWEST_ROWS and all(not cell.lstrip("-").isdecimal() for row in body for cell in row)

"""Tells titles, the header and a row of units from a text table's first rows of data."""

import re
from contextlib import suppress
from itertools import chain, pairwise

from clcluster.io.cells import DASHES, ERRORS, is_word, looks_numeric
from clcluster.io.delimiters import has_number
from clcluster.io.names import is_identifier, is_time
from clcluster.io.records import Record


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
        is_phrase = is_phrase and not _are_alike(fields[0], below[0])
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


def find_header(
    first: Record, body: list[list[str]], width: int, doubts: list[str], expression: bool, certain: bool
) -> list[str] | None:
    """The column names, or None if the first record is data."""
    line, fields = first
    if len(fields) == width - 1 and body:
        if not any(row[-1] for row in body):  # the rows end in a delimiter
            return find_header(Record(line, [*fields, ""]), body, width, doubts, expression, certain)
        # R writes no heading over its row names. Numbers alone could as well be a short row, or, under a
        # single name, one column with decimal commas.
        names = [row[0] for row in body]
        if certain or (width > 2 and not has_number(fields) and len(set(names)) == len(names)):
            return ["", *fields]
        if all(map(is_word, names)) and not (is_word(fields[0]) and has_number(fields)):
            return ["", *fields]
    if len(fields) < width or any(fields[width:]):
        remedy = f"correct it, or use --skip-lines {line}"
        if len(fields) == width - 1:
            remedy += ", or --header if the first column has no heading" + ", or --decimal , for one column" * (
                width == 2
            )
        raise ValueError(f"line {line} has {count_fields(fields)}, but most rows below it have {width}; {remedy}")

    fields = fields[:width]
    if certain:
        return fields
    measured = measured_columns(body, width)
    numbers = [fields[n] for n in measured if looks_numeric(fields[n])]
    has_word = any(is_word(fields[n]) for n in measured if any(row[n] for row in body))
    if not numbers:
        return fields if not measured or any(is_word(fields[n]) for n in measured) else None
    is_plausible = _could_be_headings(numbers)
    is_headed = is_identifier(fields[0], expression) or is_time(fields[0])
    is_headed = is_headed and not any(_are_alike(fields[0], row[0]) for row in body)  # id_1 above id_2 is a name
    if is_plausible and is_headed:
        return fields
    is_numbering = fields == [str(n) for n in range(width)]  # as pandas heads unnamed columns
    if (is_plausible and (has_word or not fields[0] or (is_numbering and _are_fractions(body)))) or (
        (is_headed or not fields[0]) and _have_names(body)
    ):
        doubts.append(f"line {line} holds numbers but is taken for the header; if it is data, use --no-header")
        return fields
    remedy = "but is read as data; if it is the header, use --header"
    if is_plausible and len(numbers) > 2 and all(map(str.isdecimal, numbers)) and _are_fractions(body):
        doubts.append(f"line {line} alone has whole numbers, {remedy}")
    elif len(body) >= 5 and _rise_evenly(numbers) and not any(_rise_evenly([row[n] for n in measured]) for row in body):
        doubts.append(f"line {line} alone rises in even steps, {remedy}")
    return None


def lacks_a_name(fields: list[str], body: list[list[str]]) -> bool:
    """Whether a row of numbers has no name where all the others have one, like a header's second line."""
    return not fields[0] and has_number(fields) and _have_names(body)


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


def count_fields(fields: list[str]) -> str:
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


def _rise_evenly(cells: list[str]) -> bool:
    with suppress(ValueError):
        steps = {round(b - a, 6) for a, b in pairwise(float(cell.replace(",", ".")) for cell in cells)}
        return len(cells) > 2 and len(steps) == 1 and steps.pop() > 0
    return False


def _have_names(body: list[list[str]]) -> bool:
    return all(row[0] for row in body) and 2 * sum(is_word(row[0]) for row in body) > len(body)


def _are_alike(name: str, other: str) -> bool:
    """Whether two names differ in nothing but their digits."""
    return re.split(r"\d+", name) == re.split(r"\d+", other)


def _are_fractions(body: list[list[str]]) -> bool:
    return len(body) >= 5 and all(not cell.lstrip("-").isdecimal() for row in body for cell in row)

"""Finds the delimiter that makes a table of a text's first lines."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from typing import NamedTuple

from clcluster.io.limits import UnreadableError
from clcluster.io.text.cells import looks_numeric
from clcluster.io.text.documents import Document, Record

DELIMITERS = ("\t", ";", ",", "|")
SAMPLE_RECORDS = 200
_SAMPLE_CELLS = 100_000


class _Score(NamedTuple):
    fraction: float  # of the cells that are numbers; -1 where the delimiter does not split the rows at all
    numbers: float  # in an average record


def best_split(document: Document, given: str | None = None, first_line: int = 1) -> tuple[str, list[Record]]:
    """The delimiter that makes the largest fraction of the cells numbers, and the records it gives."""
    with closing(document.lines(first_line)) as lines:
        if told := re.fullmatch(r'"?sep=([ -/:-@|\t])"?[,;\t]*\r?\n?', next(lines, (0, ""))[1]):  # as Excel reads it
            given, first_line = given or told[1], first_line + 1
    if given:
        return given, sample_records(document, given, True, first_line)
    samples = {delimiter: sample_records(document, delimiter, False, first_line) for delimiter in (*DELIMITERS, " ")}
    scores = {delimiter: _score(sample) for delimiter, sample in samples.items()}
    best = max(DELIMITERS, key=lambda delimiter: scores[delimiter].fraction)
    rival, spaces = scores[best], scores[" "]
    # Spaces also occur within names, so they need a clear majority to win over a real delimiter. And a tab
    # counts as a space, so against tabs they must do more than hide the empty cells.
    is_clear = spaces.fraction > (max(rival.fraction, 0.5) if rival.fraction > 0 else 0)
    if is_clear and (best != "\t" or spaces.numbers > rival.numbers):
        best = " "
    elif rival.fraction < 0:
        best = ","  # one column
    return best, samples[best] or sample_records(document, best, True, first_line)


def sample_records(
    document: Document,
    delimiter: str,
    strict: bool = False,
    first_line: int = 1,
    last_line: int | None = None,
    extra: int = 0,
) -> list[Record]:
    """The usual number of first records that are not empty, and `extra`. Unless `strict`, a quoting fault ends them."""
    sample = _first_records(document.records(delimiter, first_line, last_line), strict, extra)
    if any(has_number(record.fields) for record in sample):
        return sample
    # Every row's name may begin like a comment.
    records = document.records(delimiter, first_line, last_line, lambda fields: has_number(fields[1:]))
    return _first_records(records, strict, extra)


def _first_records(records: Iterator[Record], strict: bool, extra: int) -> list[Record]:
    sample: list[Record] = []
    cells = 0
    try:
        for record in records:
            if any(record.fields):
                sample.append(record)
                cells += len(record.fields)
            if len(sample) == SAMPLE_RECORDS + extra or (cells > _SAMPLE_CELLS and len(sample) > 10 + extra):
                break
    except ValueError as error:
        if strict or isinstance(error, UnreadableError):
            raise
    return sample


def has_number(fields: list[str]) -> bool:
    return any(map(looks_numeric, fields))


def usual_width(sample: list[Record]) -> int:
    rows = [record for record in sample if has_number(record.fields)]
    # With the wrong delimiter an odd row or two may hold a number, and must not speak for the rest.
    voters = rows if 4 * len(rows) > len(sample) else sample
    widths = Counter(len(record.fields) for record in voters)
    return max(widths, key=lambda width: (widths[width], width))


def _score(sample: list[Record]) -> _Score:
    width = usual_width(sample) if sample else 1
    if width == 1:
        return _Score(-1, 0)
    rows = [fields for _, fields in sample if len(fields) >= width and not any(fields[width:])]
    numbers = sum(looks_numeric(cell) for row in rows for cell in row) / len(sample)
    return _Score(numbers / width, numbers)

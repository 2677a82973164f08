"""Finds the table within a file of gene expression: GCT, a GEO series matrix or DataSet, or featureCounts.

Each is a delimited table whose first column names the genes, with other lines around it and other columns
beside the samples.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from itertools import chain, islice

from clcluster.io.hints import Hints
from clcluster.io.names import fold
from clcluster.io.text.cells import decimal_mark
from clcluster.io.text.delimiters import DELIMITERS, sample_records
from clcluster.io.text.documents import Document
from clcluster.io.text.layout import Layout

_OPENING_LINES = 20
_FEATURE_COLUMNS = ("geneid", "chr", "start", "end", "strand", "length")  # featureCounts', before the counts
_BETWEEN_CELLS = r'[\s,;|"]+'

_Line = tuple[int, str]


def find_expression_layout(document: Document, hints: Hints) -> Layout | None:
    """None for any other file."""
    if hints.skip_lines is not None:
        return None
    with closing(document.lines()) as everything:
        lines = ((number, text) for number, text in everything if _bare(text))
        opening = list(islice(lines, _OPENING_LINES))
        if not opening:
            return None
        first = _bare(opening[0][1])
        if first in ("#1.2", "#1.3") and len(opening) > 1 and re.fullmatch(r'[\d\s,;|"]+', opening[1][1]):
            return _gct(document, hints, opening)
        if re.match(r"!series_|!sample_|!dataset_|\^(database|dataset|series|platform|sample) =", first, re.IGNORECASE):
            return _geo(document, hints, chain(opening, lines), may_be_plain=first.lower().startswith("!sample_"))
    for line in opening:
        if re.match(rf'"?geneid{_BETWEEN_CELLS}chr{_BETWEEN_CELLS}', fold(line[1])):
            return _layout(document, hints, line, lambda _, name: fold(name) not in _FEATURE_COLUMNS)
    return None


def _bare(text: str) -> str:
    """A line without the quotes and empty cells that a spreadsheet puts around it."""
    return text.strip(' "\r\n' + "".join(DELIMITERS))


def _gct(document: Document, hints: Hints, opening: list[_Line]) -> Layout:
    """The second line counts rows and samples; in version 1.3 also the annotation columns and lines."""
    (_, version), (number, text), *rest = opening
    counts = [int(count) for count in re.findall(r"\d{1,18}", text)]
    if len(counts) != 2 and (len(counts) != 4 or _bare(version) == "#1.2"):
        raise ValueError(f"line {number} of a GCT file must give the numbers of its rows and samples")
    n_rows, n_samples, n_annotations, n_notes = counts if len(counts) == 4 else (*counts, int("1.2" in version), 0)
    layout = _layout(document, hints, next(iter(rest), None), lambda position, _: position > n_annotations, n_notes)
    if (found := sum(layout.numeric)) != n_samples:
        raise ValueError(f"line {number} announces {n_samples:,} samples, but the header has {found:,}")
    return replace(layout, n_rows=n_rows)


def _geo(document: Document, hints: Hints, lines: Iterator[_Line], may_be_plain: bool) -> Layout | None:
    """Quoted descriptions may hold anything, line breaks too, so only the table's markers are trusted."""
    begun = next(filter(None, (re.fullmatch(r"!(\w+)_table_begin", _bare(text).lower()) for _, text in lines)), None)
    if begun is None:
        if may_be_plain:  # a table cut out of a series matrix, under its line of titles
            return None
        raise ValueError("this GEO file has no table; its values may be among the record's supplementary files")
    if begun[1] not in ("series_matrix", "dataset"):
        raise ValueError("this SOFT file has no table of all samples; use the series matrix file, or a DataSet (GDS)")
    header, marker = None, f"!{begun[1]}_table_end"
    for number, text in lines:
        if _bare(text[: len(marker) + 2]).lower() == marker:
            break
        header = header or (number, text)
    else:
        raise ValueError(f"the file is cut short: there is no {marker}")

    def is_sample(position: int, name: str) -> bool:
        return name.startswith("GSM") if begun[1] == "dataset" else position > 0

    return _layout(document, hints, header, is_sample, last_line=number - 1)


def _layout(
    document: Document,
    hints: Hints,
    heading: _Line | None,
    is_sample: Callable[[int, str], bool],
    n_notes: int = 0,
    last_line: int | None = None,
) -> Layout:
    """The table below the line `heading` and `n_notes` further records."""
    if heading is None:
        raise ValueError("the table has no rows")
    number, text = heading
    delimiter = next((delimiter for delimiter in DELIMITERS if delimiter in text), " ")
    (_, header), *below = sample_records(document, delimiter, True, number, last_line, 1 + n_notes)
    if not (body := below[n_notes:]):
        raise ValueError("the table has no rows")
    samples = [bool(name) and is_sample(position, name) for position, name in enumerate(header)]
    decimal = decimal_mark(cell for _, row in body for cell, used in zip(row, samples, strict=False) if used)
    annotations = {n: "annotation" for n, name in enumerate(header) if not samples[n] and (name or not n)}
    layout = Layout(document, delimiter, hints.decimal or decimal, body[0].line, header, samples, hints)
    layout = replace(layout, last_line=last_line, annotations=annotations, usual_index=0)
    return layout.with_rows_from(body[0].line if n_notes else number + 1)

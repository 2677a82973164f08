"""Reads Weka's ARFF: declarations of the columns, then rows that are rewritten as CSV on the same lines."""

import io
import re
from collections.abc import Iterator
from contextlib import closing
from itertools import pairwise
from typing import NamedTuple

from clcluster.io.hints import Hints
from clcluster.io.limits import check_memory
from clcluster.io.source import Source
from clcluster.io.text.documents import Document, TextFile
from clcluster.io.text.layout import Layout

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\{{.*|\w+)", re.IGNORECASE)
_TOKEN = re.compile(rf"""{_QUOTED}|%.*|[,{{}}]|[^\s,{{}}%]+""")
_PLAIN_ROW = re.compile(r"""[^\s'"%{#]+""")
_BYTES_PER_CELL = 18  # as text, in Arrow's column and in the array
_REASONS = {"numeric": "", "real": "", "integer": "", "string": "text", "date": "date or time"}


class _Attribute(NamedTuple):
    name: str
    reason: str  # why it is no measurement, or ""
    default: str  # what a sparse row means by leaving it out


def find_arff_layout(document: Document, hints: Hints) -> Layout | None:
    """None for any other file."""
    with closing(document.lines()) as everything:
        lines = ((number, text.strip()) for number, text in everything if text.strip()[:1] not in ("", "%"))
        if not re.match(r"@relation\b", next(lines, (0, ""))[1], re.IGNORECASE):
            return None
        attributes = _attributes(lines)
        rewritten, done, is_sparse = io.BytesIO(), 0, False
        for number, text in lines:
            if text.startswith("{") and not is_sparse:
                is_sparse, n_rows = True, sum(line.lstrip().startswith("{") for _, line in document.lines())
                check_memory(_BYTES_PER_CELL * n_rows * len(attributes), f"{n_rows:,} sparse rows with their zeros")
            row = text if _PLAIN_ROW.fullmatch(text) else ",".join(_cells(number, text, attributes))
            rewritten.write(("##\n" * (number - done - 1) + row + "\n").encode())
            done = number
    if not done:
        raise ValueError("the table has no rows")
    as_csv = TextFile(Source(document.name, rewritten.getvalue()))
    header, numeric = [attribute.name for attribute in attributes], [not attribute.reason for attribute in attributes]
    reasons = {position: attribute.reason for position, attribute in enumerate(attributes) if attribute.reason}
    return Layout(as_csv, ",", ".", 1, header, numeric, hints, annotations=reasons)


def _attributes(lines: Iterator[tuple[int, str]]) -> list[_Attribute]:
    """Consumes the lines as far as @data."""
    attributes: list[_Attribute] = []
    for number, text in lines:
        if attributes and re.fullmatch(r"@data\s*(%.*)?", text, re.IGNORECASE):
            return attributes
        if not (declared := _ATTRIBUTE.match(text)):
            raise ValueError(f"line {number} is not of the form @attribute NAME TYPE")
        name, kind = _unquote(declared[1]), declared[2]
        if kind.startswith("{"):
            attributes.append(_Attribute(name, "nominal", _as_csv("".join(_TOKEN.findall(kind)[1:2]))))
        elif kind.lower() in _REASONS:
            attributes.append(_Attribute(name, _REASONS[kind.lower()], "0"))
        else:
            raise ValueError(f"line {number}: an attribute of type {kind[:40]!r} cannot be read")
    raise ValueError("the file is cut short: there is no @data")


def _cells(number: int, text: str, attributes: list[_Attribute]) -> list[str]:
    """The row's fields for CSV. Values are parted by commas or spaces; a sparse row is {position value, ...}."""
    tokens = [token for token in _TOKEN.findall(text) if not token.startswith("%")]
    if "{" in tokens[1:]:
        raise ValueError(f"line {number} gives its row a weight, which cannot be read")
    values = [token for token in tokens if token != ","]
    if tokens[0] != "{":
        if "," not in tokens:
            return list(map(_as_csv, values))
        ends = [-1, *(n for n, token in enumerate(tokens) if token == ","), len(tokens)]
        return [_as_csv(" ".join(tokens[before + 1 : after])) for before, after in pairwise(ends)]
    cells, pairs = [attribute.default for attribute in attributes], values[1:-1]
    positions = [int(token[:12]) if token.isdecimal() else len(cells) for token in pairs[::2]]
    if values[-1] != "}" or len(pairs) % 2 or max(positions, default=0) >= len(cells):
        raise ValueError(f"line {number} is not a sparse row of {len(cells)} attributes, such as {{0 1.5, 1 2}}")
    for position, value in zip(positions, pairs[1::2], strict=True):
        cells[position] = _as_csv(value)
    return cells


def _unquote(token: str) -> str:
    return re.sub(r"\\(.)", r"\1", token[1:-1]) if token[:1] in "'\"" and re.fullmatch(_QUOTED, token) else token


def _as_csv(token: str) -> str:
    return token if _PLAIN_ROW.fullmatch(token) else '"' + _unquote(token).replace('"', '""') + '"'

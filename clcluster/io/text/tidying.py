"""Turns a text table's data into blocks that Arrow can parse: UTF-8, no comments, one space between aligned fields."""

from collections.abc import Iterator

import numpy as np

from clcluster.io.text.layout import Layout
from clcluster.io.text.records import is_comment, read_blocks

_SPACE, _QUOTE, _LINE_END = b' "\n'


class IrregularError(Exception):
    """Only a pass that knows line numbers can read the file, or say what is wrong with it."""


def tidy_blocks(layout: Layout) -> Iterator[bytes]:
    """Each ends with a whole line. Rows of empty fields are left out if they end the table."""
    ended = False
    for text in read_blocks(layout.source, layout.first_line, layout.last_line):
        if "#" in text:
            lines = text[:-1].split("\n")
            text = "".join(line + "\n" for line in lines if not is_comment(line, layout.delimiter, layout.is_named_row))
        filled = len(text.rstrip(f" \n{layout.delimiter}"))
        end = text.index("\n", filled) + 1 if filled else 0
        if filled and ended:
            raise IrregularError
        ended = ended or (end < len(text) if layout.width == 1 else layout.delimiter in text[end:])
        if filled:
            yield _single_spaced(text[:end]) if layout.delimiter == " " else text[:end].encode()


def require_closed_quotes(end: bytes) -> None:
    """Arrow takes the end of the text for a closing quote, and so would miss that it is cut short."""
    if end.rstrip().rpartition(b"\n")[2].count(b'"') % 2:
        raise IrregularError


def _single_spaced(text: str) -> bytes:
    content = np.frombuffer(text.replace("\t", " ").encode(), np.uint8)
    spaces, line_ends = content == _SPACE, content == _LINE_END
    if '"' in text:
        quoted = np.logical_xor.accumulate(content == _QUOTE)
        if (quoted & line_ends).any():
            raise IrregularError
        spaces &= ~quoted
    spaces[1:] &= spaces[:-1] | line_ends[:-1]  # those that follow another, or begin a line
    return (content[~spaces] if spaces.any() else content).tobytes().replace(b" \n", b"\n")

"""What a user may have to say about a file that can be read in more than one way."""

import codecs
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from clcluster.io.names import listed, places_of

DecimalMark = Literal[".", ","]

_MARKS = {"point": ".", "comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "space": " "}


@dataclass(frozen=True)
class Hints:
    """The keywords of `read_table`. Whatever is None is worked out from the file.

    A format ignores the hints that it has no use for.

    Parameters
    ----------
    sheet : str, optional
        A workbook's sheet, by name or by number from 1; an NPZ file's array; an h5ad file's layer or entry of `obsm`;
        or the number of an FCS file's data set.
    header : bool, optional
        Whether the first row names the columns.
    row_names : str, optional
        The column that names the rows, or "none". One without a heading is "column1", "column2" and so on.
    decimal : {".", ","}, optional
        The decimal mark. The other one may then mark thousands.
    delimiter : str, optional
        One punctuation mark, or "tab", "space", "comma" or "semicolon".
    skip_lines : int, optional
        The number of lines above the table. No titles are then looked for.
    encoding : str, optional
        Any text encoding that Python knows, such as "shift-jis". UTF-8, UTF-16 and Windows-1252 need no hint.
    label_column, label_row : str, optional
        A text table's column of known labels, or a row that `transpose` will make one. It is kept for `Table.text`.
    """

    sheet: str | None = None
    header: bool | None = None
    row_names: str | None = None
    decimal: DecimalMark | None = None
    delimiter: str | None = None
    skip_lines: int | None = None
    encoding: str | None = None
    label_column: str | None = None
    label_row: str | None = None

    def __post_init__(self) -> None:
        for name in ("decimal", "delimiter"):
            object.__setattr__(self, name, _MARKS.get(getattr(self, name), getattr(self, name)))
        if self.decimal not in (None, *get_args(DecimalMark)):
            raise ValueError(f"`decimal=` must be . or , and not {self.decimal!r}")
        if (mark := self.delimiter) is not None and (
            len(mark) != 1 or not mark.isascii() or mark.isalnum() or mark in '"\r\n\0'
        ):
            raise ValueError(f"`delimiter=` must be one punctuation mark, tab or space, not {mark!r}")
        if (self.skip_lines or 0) < 0:
            raise ValueError(f"`skip_lines=` must be 0 or more, not {self.skip_lines}")
        if self.encoding is not None:
            try:
                "a".encode(self.encoding)  # `lookup` also knows codecs that are not for text
            except LookupError:
                raise ValueError(f"`encoding=` {self.encoding!r} is not a known text encoding") from None
            object.__setattr__(self, "encoding", codecs.lookup(self.encoding).name)

    @property
    def no_row_names(self) -> bool:
        return self.row_names is not None and self.row_names.lower() == "none"

    def find_row_names(self, columns: Sequence[str]) -> int | None:
        """The position of the column that is said to name the rows, if one is."""
        if self.row_names is None or self.no_row_names:
            return None
        if places := places_of(self.row_names, columns):
            return places[0]
        raise ValueError(f"`row_names=`: no column is named {self.row_names!r}; there are {listed(columns, 20)}")


NO_HINTS = Hints()

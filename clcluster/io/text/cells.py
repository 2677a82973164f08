"""How numbers and missing values are spelt in text. The patterns suit both `re` and Arrow."""

import re
from collections.abc import Iterable
from typing import get_args

from clcluster.io.hints import DecimalMark

DASHES = ("-", "--", "\u2013", "\u2014")
MISSING = (
    *("", "NA", "N/A", "n/a", "na", "#N/A", "<NA>", "NaN", "nan", "NAN", "-nan"),
    *("NULL", "null", "None", "?", "."),
    *("N/a", "n.a.", "N.A.", "#NA", "Nan", "Null", "none", "NONE", "\\N", *DASHES),
)
UNCALCULATED = "#UNCALCULATED!"
# What a spreadsheet writes for a failed formula.
ERRORS = ("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!", "####", UNCALCULATED)
MINUS = "\u2212"
SPACERS = "' \u00a0\u202f\u2019"  # between thousands, whatever the decimal mark

# A number in some other convention: thousands marks, the other decimal mark, brackets, a percent sign.
NEAR_NUMBER = f"[-+{MINUS}($€£<>]*([0-9]{{1,3}}([,.{SPACERS}][0-9]{{3}})+|[0-9]+)([.,][0-9]+)?[{SPACERS}]?[-)%€]?"
UNCLEAR_NUMBER = "[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}"  # 1,500 may be one and a half, or fifteen hundred
DECISIVE_CELLS = 20_000  # so many settle the decimal mark


def number_pattern(decimal: str) -> str:
    return rf"[-+]?(([0-9]+([{decimal}][0-9]*)?|[{decimal}][0-9]+)([eE][-+]?[0-9]+)?|(?i:inf|infinity))"


def thousands_marks(decimal: DecimalMark | None) -> str:
    """A point or comma marks thousands only where the other one is known to be the decimal mark."""
    return SPACERS + {".": ",", ",": ".", None: ""}[decimal]


def grouped_pattern(decimal: DecimalMark | None) -> str:
    return rf"[-+]?[1-9][0-9]{{0,2}}([{thousands_marks(decimal)}][0-9]{{3}})+([{decimal or '.'}][0-9]+)?"


_NUMBER = re.compile(f"{MINUS}?{number_pattern('.,')}|{NEAR_NUMBER}")
_WRITTEN_WITH = {mark: re.compile(f"{number_pattern(mark)}|{grouped_pattern(mark)}") for mark in get_args(DecimalMark)}


def looks_numeric(cell: str) -> bool:
    """Whether a cell is meant as a number, in whatever convention."""
    return _NUMBER.fullmatch(cell) is not None


def is_word(cell: str) -> bool:
    return cell not in MISSING and not looks_numeric(cell)


def decimal_mark(cells: Iterable[str]) -> DecimalMark | None:
    """The mark that most of the unambiguous cells use, such as 1,5 or 1.234,56. None if there are none."""
    lead, told = 0, False
    for cell in (cell for cell in cells if "." in cell or "," in cell):
        point, comma = (bool(_WRITTEN_WITH[mark].fullmatch(cell.lstrip(MINUS))) for mark in ".,")
        lead, told = lead + comma - point, told or comma != point
    return None if not told else "," if lead > 0 else "."

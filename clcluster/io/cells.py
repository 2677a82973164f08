"""How numbers and missing values are spelt in text. The patterns suit both `re` and Arrow."""

import re

MISSING = (
    *("", "NA", "N/A", "n/a", "na", "#N/A", "<NA>", "NaN", "nan", "NAN", "-nan"),
    *("NULL", "null", "None", "?", "-", "."),
)

# A number in some other convention: thousands marks, the other decimal mark, brackets, a percent sign.
NEAR_NUMBER = "[-+\u2212($€£]*([0-9]{1,3}([,.' \u00a0\u202f][0-9]{3})+|[0-9]+)([.,][0-9]+)? ?[-)%€]?"


def number_pattern(decimal: str) -> str:
    return rf"[-+]?(([0-9]+[{decimal}]?[0-9]*|[{decimal}][0-9]+)([eE][-+]?[0-9]+)?|(?i:inf|infinity))"


_NUMBER = re.compile(f"{number_pattern('.,')}|{NEAR_NUMBER}")


def looks_numeric(cell: str) -> bool:
    """Whether a cell is meant as a number, in whatever convention."""
    return _NUMBER.fullmatch(cell) is not None


def is_word(cell: str) -> bool:
    return cell not in MISSING and not looks_numeric(cell)

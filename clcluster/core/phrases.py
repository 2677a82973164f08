"""Counts and lists in words, as messages give them and as options take them."""

import csv
from collections.abc import Sequence

_LONGEST_LIST = 100


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Sequence[str]) -> str:
    extra = len(names) - _LONGEST_LIST
    return ", ".join(names[:_LONGEST_LIST]) + (f" and {extra:,} more" if extra > 0 else "")


def split_list(text: str) -> list[str]:
    """The items between commas. One with a comma in it stands in double quotes."""
    rows = csv.reader(text.splitlines(), skipinitialspace=True)
    return [item.strip() for row in rows for item in row if item.strip()]

"""The TEXT segment of an FCS file: keywords and values between delimiters."""

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise

from clcluster.io.encoding import detect_encoding

_STANDARD = re.compile(r"\$(P\d+[BEGNRS]|PAR|TOT|MODE|BYTEORD|DATATYPE|NEXTDATA|SPILLOVER|(BEGIN|END)(DATA|STEXT))")
_KNOWN = re.compile(r"\$|SPILL(OVER)?$", re.IGNORECASE)
_LONGEST_SEGMENT = 1 << 23  # the matrix of a spectral cytometer takes less than a tenth of this


class Keywords(dict[str, str]):
    """Values by their keywords' names in capitals. `spellings` has each name as the file writes it."""

    def __init__(self, pairs: Iterable[tuple[str, str]]) -> None:
        super().__init__()
        self.spellings: dict[str, str] = {}
        for name, value in pairs:
            self[name.upper()], self.spellings[name.upper()] = value, name

    def as_written(self) -> list[tuple[str, str]]:
        return [(self.spellings.get(key, key), value) for key, value in self.items()]

    def filled_from(self, others: "Keywords") -> "Keywords":
        """These keywords, and those of `others` that are not among them."""
        return Keywords([*others.as_written(), *self.as_written()])

    def without(self, pattern: re.Pattern[str]) -> "Keywords":
        """The keywords whose names, in capitals, do not match."""
        return Keywords(pair for pair in self.as_written() if not pattern.fullmatch(pair[0].upper()))


def parse_keywords(segment: bytes) -> Keywords:
    """The keywords and their values, without surrounding spaces.

    The standard doubles a delimiter that belongs to a name or a value, and forbids empty values. Instruments
    write those all the same, which also doubles the delimiter. Inside a value the pair is always the character.
    After a name it is an empty value if a standard keyword stands on either side, or if the file gives standard
    keywords empty values elsewhere. Otherwise the name goes on.
    """
    if len(segment) > _LONGEST_SEGMENT:
        raise ValueError(f"the FCS file is damaged: its keywords take {len(segment):,} bytes")
    delimiter, pieces = _decode(segment[:1]), list(_pieces(segment))
    writes_empty_values = any(run == 2 and text.startswith("$") for text, run in pieces)
    found: list[tuple[str, list[str]]] = []
    name: list[str] = []
    value: list[str] | None = None  # while one is being read
    for (text, run), (following, _) in pairwise([*pieces, ("$", 0)]):
        # An undoubled delimiter in the previous value has left its tail in the place of a keyword.
        if value == [] and _STANDARD.fullmatch(text):
            found.pop()
            value = None
        escaped = delimiter * (run // 2)
        if value is not None:
            value.append(text + escaped)
            value = None if run % 2 else value
        elif run % 2:
            value = [escaped] if escaped else []
            found.append(("".join([*name, text]), value))
            name = []
        elif run and not (writes_empty_values or _KNOWN.match(text) or _KNOWN.match(following)):
            name.append(text + escaped)
        elif run:
            found.append(("".join([*name, text]), []))
            name = []
    if value == []:  # a last name that has no value
        found.pop()
    return Keywords((key.strip(), "".join(parts).strip()) for key, parts in found)


def required(keywords: Mapping[str, str], key: str) -> str:
    if not keywords.get(key):
        raise ValueError(f"the FCS keyword {key} is missing")
    return keywords[key]


def whole_number(keywords: Mapping[str, str], key: str, default: int | None = None) -> int:
    if default is not None and not keywords.get(key):
        return default
    text = required(keywords, key)
    if not re.fullmatch(r"[0-9]{1,30}", text):
        raise ValueError(f"the FCS keyword {key} is {text[:40]!r}, not a whole number")
    return int(text)


def numbers(keywords: Mapping[str, str], key: str, count: int) -> list[float]:
    """The `count` numbers of a keyword, none negative."""
    text = required(keywords, key)
    parts = rejoin_decimals([part.strip() for part in text.split(",")], count)
    try:
        values = [float(part) for part in parts]
    except ValueError:
        values = []
    if len(values) != count or not all(0 <= value < float("inf") for value in values):
        wanted = "a number" if count == 1 else f"{count} numbers"
        raise ValueError(f"the FCS keyword {key} is {text[:40]!r}, not {wanted} of 0 or more")
    return values


def rejoin_decimals(parts: list[str], count: int) -> list[str]:
    """Mend `count` numbers that were written with decimal commas and then split at every comma."""
    if len(parts) != 2 * count or not all(re.fullmatch(r"[-+]?[0-9]+", part) for part in parts):
        return parts
    return [f"{whole}.{fraction}" for whole, fraction in zip(parts[::2], parts[1::2], strict=True)]


def _pieces(segment: bytes) -> Iterator[tuple[str, int]]:
    """Each piece of text, with the number of delimiters that follow it."""
    delimiter = re.escape(segment[:1])
    for piece in re.finditer(b"([^%s]+)(%s*)" % (delimiter, delimiter), segment):
        yield _decode(piece[1]), len(piece[2])


def _decode(text: bytes) -> str:
    # FCS 3.1 prescribes UTF-8, but older software wrote its own code page, and one file may have passed through both.
    # Some instruments pad a value with zero bytes, which say nothing about its encoding.
    return text.decode(detect_encoding([text.replace(b"\0", b"")]), errors="replace")

"""The TEXT segment of an FCS file: keywords and values between delimiters."""

import re
from collections.abc import Iterator, Mapping

_STANDARD = re.compile(r"\$(P\d+[BEGNRS]|PAR|TOT|MODE|BYTEORD|DATATYPE|NEXTDATA|SPILLOVER|(BEGIN|END)(DATA|STEXT))")
_LONGEST_SEGMENT = 1 << 23  # the matrix of a spectral cytometer takes less than a tenth of this


def parse_keywords(segment: bytes) -> dict[str, str]:
    """The keywords, in capitals, and their values, without surrounding spaces.

    The standard doubles a delimiter that belongs to a value, and forbids empty values. Instruments write
    those all the same, which also doubles the delimiter. Position tells the two apart: straight after a
    keyword the pair is an empty value, and inside a value it is the character.
    """
    if len(segment) > _LONGEST_SEGMENT:
        raise ValueError(f"the FCS file is damaged: its keywords take {len(segment):,} bytes")
    delimiter = _decode(segment[:1])
    keywords: dict[str, list[str]] = {}
    key: str | None = None
    value: list[str] = []
    for text, run in _pieces(segment):
        # An undoubled delimiter in the previous value has left its tail in the place of a keyword.
        if key is not None and not value and _STANDARD.fullmatch(text):
            key = None
        if key is None:
            key, value = text.strip().upper(), [delimiter] * (run // 2)
            if run % 2 == 0:
                if run:
                    keywords[key] = []
                key = None
        else:
            value.append(text + delimiter * (run // 2))
            keywords[key] = value
            if run % 2:
                key = None
    return {key: "".join(value).strip() for key, value in keywords.items()}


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
    """Each stretch of text, with the number of delimiters that follow it."""
    delimiter = re.escape(segment[:1])
    for piece in re.finditer(b"([^%s]+)(%s*)" % (delimiter, delimiter), segment):
        yield _decode(piece[1]), len(piece[2])


def _decode(text: bytes) -> str:
    # FCS 3.1 prescribes UTF-8. Older software wrote its own code page, of which the file says nothing.
    try:
        return text.decode()
    except UnicodeDecodeError:
        return text.decode("latin-1")

"""Builds FCS files, sound or not, for the tests."""

import numpy as np

from clcluster.io import Hints
from clcluster.io.fcs.writer import fcs_writer

TEXT_START = 64


def pack_integers(rows, widths, byteorder="big"):
    return b"".join(
        int(value).to_bytes(width, byteorder) for row in rows for value, width in zip(row, widths, strict=True)
    )


def fcs_bytes(
    rows,
    channels=("A", "B"),
    keywords=None,
    *,
    version="3.1",
    delimiter="/",
    body=None,
    raw_text=b"",
    supplement=b"",
    end_shift=0,
    header_offsets=None,
    trailer=b"00000000",
):
    """A file of little-endian floats, unless `keywords` and `body` say otherwise.

    A keyword given as None is left out. `raw_text` goes in front of the keywords, unescaped.
    `header_offsets` maps the data's true first and last byte to what the header is to say.
    """
    body = np.array(rows, "<f4").tobytes() if body is None else body

    def text_segment(text_end):
        start = text_end + len(supplement) + 1
        pairs = {"$MODE": "L", "$DATATYPE": "F", "$BYTEORD": "1,2,3,4", "$NEXTDATA": 0}
        pairs |= {"$PAR": len(channels), "$TOT": len(rows)}
        if version != "2.0":
            pairs |= {"$BEGINDATA": f"{start:010}", "$ENDDATA": f"{start + len(body) - 1 + end_shift:010}"}
        if supplement:
            pairs |= {"$BEGINSTEXT": f"{text_end + 1:010}", "$ENDSTEXT": f"{start - 1:010}"}
        for n, channel in enumerate(channels, 1):
            pairs |= {f"$P{n}N": channel, f"$P{n}B": 32, f"$P{n}R": 262144, f"$P{n}E": "0,0"}
        pairs |= keywords or {}
        words = [str(word) for pair in pairs.items() if pair[1] is not None for word in pair]
        escaped = "".join(word.replace(delimiter, 2 * delimiter) + delimiter for word in words)
        return delimiter.encode() + raw_text + escaped.encode()

    text_end = TEXT_START + len(text_segment(0)) - 1
    start = text_end + len(supplement) + 1
    data = (start, start + len(body) - 1 + end_shift)
    offsets = (TEXT_START, text_end, *(header_offsets(*data) if header_offsets else data), 0, 0)
    header = f"FCS{version}".ljust(10) + "".join(str(offset).rjust(8) for offset in offsets)
    return header.ljust(TEXT_START).encode() + text_segment(text_end) + supplement + body + trailer


def chained(*data_sets):
    """One file of several data sets, each given as the arguments of `fcs_bytes`."""

    def build(arguments, step):
        return fcs_bytes(**arguments | {"keywords": arguments.get("keywords", {}) | {"$NEXTDATA": f"{step:08}"}})

    return b"".join(build(one, len(build(one, 0))) for one in data_sets[:-1]) + build(data_sets[-1], 0)


def copy_of(path, folder, channels, **hints):
    with (folder / "copy.fcs").open("wb") as file:
        fcs_writer(path, channels, Hints(**hints))(file)
    return folder / "copy.fcs"


def integer_keywords(widths, byteord="4,3,2,1"):
    keywords = {"$DATATYPE": "I", "$BYTEORD": byteord}
    for n, width in enumerate(widths, 1):
        keywords |= {f"$P{n}B": 8 * width, f"$P{n}R": 256**width}
    return keywords

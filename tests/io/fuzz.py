"""Damages files of every format, and checks that each is refused with a ValueError or read rightly.

`python -m tests.io.fuzz ROUNDS SEED` caps its own memory first. A round has one file of each kind.
"""

import gzip
import io
import random
import re
import sys
import tempfile
import time
import warnings
from collections import Counter
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pyarrow as pa

from clcluster import read_table
from clcluster.io.heuristics import IOHeuristics
from tests.io.fcs_files import fcs_bytes, integer_keywords, pack_integers
from tests.io.table_files import members, npy_bytes, npz_bytes, xlsx_bytes, zip_bytes

SPARE_BYTES = 1 << 30
SLOWEST_SECONDS = 10  # of CPU time: tells a refusal from an attempt to read everything

VALUES = np.arange(1, 37).reshape(12, 3) * [7, 11, 13]
NAMES = [f"g{row}" for row in range(len(VALUES))]
ROWS = [["name", "A", "B", "C"], *([name, *row] for name, row in zip(NAMES, VALUES.tolist(), strict=True))]
NUMBERS = [b"0", b"1", b"-1", b"255", b"65536", b"99999999", b"4294967295", b"9" * 19, b"9" * 5000, b"1e9", b"", b"x"]
MARKS = [*(bytes([mark]) for mark in b"\"',;\t |\r\n#%{}/\\\0.-e\xff"), b'""', b"NA", b"\xc2\xb2", b"\xe2\x80\xa8"]


def cap_memory():
    """Libraries reserve addresses for their threads on first use, so each is used first."""
    pa.set_cpu_count(2)
    pa.set_io_thread_count(2)
    with tempfile.TemporaryDirectory() as folder:
        for content in sound_files().values():
            (path := Path(folder, "input")).write_bytes(content)
            assert read_table(path).values.tolist() == VALUES.tolist()
    if hasattr(psutil, "RLIMIT_AS"):
        process = psutil.Process()
        process.rlimit(psutil.RLIMIT_AS, (process.memory_info().vms + SPARE_BYTES,) * 2)


def attempt(path):
    """The table or the refusal, and the warnings. Anything else is raised."""
    start = time.process_time()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            outcome = read_table(path)
        except ValueError as error:
            outcome = str(error)
    assert time.process_time() - start < SLOWEST_SECONDS
    assert not isinstance(outcome, str) or (outcome.startswith(f"{path}: ") and "\n" not in outcome), outcome
    return outcome, caught


def lines(rows, delimiter):
    return "".join(delimiter.join(map(str, row)) + "\n" for row in rows)


@cache
def sound_files():
    attributes = "@attribute name string\n" + "".join(f"@attribute {name} real\n" for name in "ABC")
    texts = {
        "csv": lines(ROWS, ","),
        "aligned": lines(ROWS, "   "),
        "quoted": lines([[f'"{cell}"' for cell in row] for row in ROWS], ";"),
        "arff": f"@relation r\n{attributes}@data\n" + lines(ROWS[1:], ","),
        "gct": "#1.3\n12\t3\t0\t0\n" + lines(ROWS, "\t"),
        "geo": "!Series_title\tx\n!series_matrix_table_begin\n" + lines(ROWS, "\t") + "!series_matrix_table_end\n",
    }
    widths = (2, 3, 4)
    sheet = members(xlsx_bytes(Data=ROWS))
    del sheet["docProps/core.xml"]  # which holds the time
    return {kind: text.encode() for kind, text in texts.items()} | {
        "gzip": gzip.compress(texts["csv"].encode(), mtime=0),
        "fcs": fcs_bytes(VALUES, "ABC", trailer=b""),
        "fcs 2.0": fcs_bytes(
            VALUES, "ABC", integer_keywords(widths), body=pack_integers(VALUES, widths), version="2.0", trailer=b""
        ),
        "npy": npy_bytes(VALUES.astype(float)),
        "npz": zip_bytes(members(npz_bytes(X=VALUES, y=np.array(NAMES)))),
        "xlsx": zip_bytes(sheet),
        "parquet": pd.DataFrame(VALUES, NAMES, [*"ABC"]).to_parquet(write_page_checksum=True, row_group_size=7),
    }


def damaged(rng, content, first=0, last=None):
    """With one fault between these bytes: a change, a gap, an insertion, or another number."""
    last = last or len(content)
    at = rng.randrange(first, last)
    end = min(last, at + rng.choice([1, 1, 2, 8]))
    numbers = list(re.compile(rb"\d+").finditer(content, first, last))
    match rng.randrange(6):
        case 0:
            return content[:at] + bytes([content[at] ^ 1 << rng.randrange(8)]) + content[at + 1 :]
        case 1:
            return content[:at] + rng.choice([rng.randbytes(end - at), b"\xff" * (end - at)]) + content[end:]
        case 2:
            return content[:at] + content[end:]
        case 3 if numbers:
            number = rng.choice(numbers)
            return content[: number.start()] + rng.choice(NUMBERS) + content[number.end() :]
        case _:
            return content[:at] + rng.choice(MARKS) + content[rng.choice([at, end]) :]


def is_whole(table, *_):
    return table.values.tolist() == VALUES.tolist()


def is_the_start(table, *_):
    """Plain text does not say where it ends, so the last row may have lost digits or cells."""
    n_rows = len(table.values) - 1
    return table.values[:n_rows].tolist() == VALUES[:n_rows].tolist()


def keeps_other_rows(table, *_):
    """Of a table whose sixth row is damaged."""
    return table.values[:5].tolist() == VALUES[:5].tolist() and table.values[-5:].tolist() == VALUES[-5:].tolist()


def keeps_the_shape(table, *_):
    """A changed value, type, range or byte order makes another sound file. Rows and columns must not slip."""
    return table.values.shape == VALUES.shape


def keeps_each_column(table, *_):
    """A Parquet file's footer has no checksum. A column that loses its type is left out, and named."""
    is_complete = len(table.columns) + len(table.left_out) == len(ROWS[0])
    return is_complete and all(column in VALUES.T.tolist() for column in table.values.T.tolist())


def agrees_with_numpy(table, content, _):
    with warnings.catch_warnings(action="ignore"):
        return np.array_equal(table.values, np.load(io.BytesIO(content)).reshape(table.values.shape), equal_nan=True)


def agrees_with_the_slow_parser(table, _, path):
    with IOHeuristics.force(use_arrow=False):
        slow, _ = attempt(path)
    if isinstance(slow, str):
        return "a quoted field" in slow  # Arrow lets more text follow a closing quote
    return np.array_equal(table.values, slow.values, equal_nan=True)


def cases(rng):
    """Each is a name, a damaged file, and what must be true of a table that is read from it."""
    for kind, content in sound_files().items():
        is_text = b"g5" in content and kind != "parquet"
        has_end = kind in ("geo", "gzip") or not is_text
        yield f"{kind}, cut short", content[: rng.randrange(8, len(content))], is_whole if has_end else is_the_start
        if is_text:
            yield (
                f"{kind}, one row",
                damaged(rng, content, content.index(b"g5"), content.index(b"g6")),
                keeps_other_rows,
            )
            yield f"{kind}, anywhere", damaged(rng, damaged(rng, content)), agrees_with_the_slow_parser
        elif kind.startswith("fcs"):
            yield f"{kind}, anywhere", damaged(rng, content), keeps_the_shape
        else:
            oracle = {"npy": agrees_with_numpy, "parquet": keeps_each_column}.get(kind, is_whole)
            yield f"{kind}, anywhere", damaged(rng, content), oracle

    key = rng.choice(["$TOT", "$PAR", "$P2B", "$BEGINDATA", "$ENDDATA", "$BEGINSTEXT", "$ENDSTEXT", "$NEXTDATA"])
    yield f"fcs, {key}", fcs_bytes(VALUES, "ABC", {key: rng.choice(NUMBERS).decode()}), is_whole
    for kind in ("xlsx", "npz"):  # written wrongly, and so with checksums that agree
        parts = members(sound_files()[kind])
        name = rng.choice([name for name in parts if re.search("sheet|Strings|styles|workbook|npy", name)])
        yield (
            f"{kind}, inside",
            zip_bytes(parts | {name: damaged(rng, parts[name])}),
            lambda table, *_: table.values.size,
        )


def fuzz(n_rounds, seed):
    """The numbers of files read and refused."""
    cap_memory()
    tally = Counter()
    with tempfile.TemporaryDirectory() as folder:
        for number in range(seed, seed + n_rounds):
            for name, content, is_right in cases(random.Random(number)):
                (path := Path(folder, "input")).write_bytes(content)
                try:
                    outcome, _ = attempt(path)
                    assert isinstance(outcome, str) or is_right(outcome, content, path), outcome.values
                except BaseException as error:
                    error.add_note(f"seed {number}, {name}: {content[:1000]!r}")
                    raise
                tally["refused" if isinstance(outcome, str) else "read"] += 1
                del outcome  # which may map the file
    return tally["read"], tally["refused"]


if __name__ == "__main__":
    print("{:,} read, {:,} refused".format(*fuzz(*map(int, sys.argv[1:]))))

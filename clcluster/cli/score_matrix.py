"""The matrix of `clcluster sssim`, which is filled on disk and so may be larger than memory."""

import shutil
import tempfile
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from clcluster.cli.genes import Job
from clcluster.io.results import Destination
from clcluster.similarity.matrix import fill_matrix

_CELL = np.dtype([("digits", "u8"), ("end", "S1")])
_CELLS_AT_ONCE = 1 << 17


def write(job: Job, destination: Destination, name: str) -> None:
    shape, as_text = (len(job.names), len(job.names)), name.endswith(".csv")
    with job.compare(job.values) as comparison:
        dtype = comparison.dtype
        _check_room(destination, shape[0] ** 2 * (dtype.itemsize + as_text * _CELL.itemsize))
        job.report_states(comparison.states[0], "Their scores are 0.")

        def write_npy(file: BinaryIO) -> None:
            scores = np.lib.format.open_memmap(file.name, "w+", dtype, shape)
            fill_matrix(comparison, scores, 0.0)
            scores.flush()

        def write_csv(file: BinaryIO) -> None:
            with tempfile.TemporaryFile(dir=destination.folder) as scratch:
                scores = np.memmap(scratch, dtype, "w+", shape=shape)
                fill_matrix(comparison, scores, 0.0)
                write_six_decimals(scores, file)

        job.write(destination, {name: write_csv if as_text else write_npy}, comparison.states[0])


def _check_room(destination: Destination, n_bytes: int) -> None:
    """A mapped file that outgrows its disk would end the process without a word."""
    folder = next(path for path in (destination.folder, *destination.folder.parents) if path.exists())
    if n_bytes > (free := shutil.disk_usage(folder).free):
        raise ValueError(
            f"the matrix needs {n_bytes / 1e9:,.1f} GB, and {folder} has {free / 1e9:,.1f} GB free; "
            "use --top or --threshold"
        )


def write_six_decimals(scores: NDArray[np.floating], file: BinaryIO) -> None:
    """Scores from 0 to 1 as C's "%f" writes them. Each is eight characters, so they are looked up, not formatted."""
    millionths = np.arange(1_000_001, dtype=np.uint32)
    characters = np.full((len(millionths), 8), ord("."), np.uint8)
    for position, power in zip((0, 2, 3, 4, 5, 6, 7), range(6, -1, -1), strict=True):
        characters[:, position] = ord("0") + millionths // 10**power % 10
    spelt = characters.view(np.uint64).ravel()

    cells = np.empty((max(1, _CELLS_AT_ONCE // scores.shape[1]), scores.shape[1]), _CELL)
    cells["end"], cells["end"][:, -1] = b",", b"\n"
    for start in range(0, len(scores), len(cells)):
        rows = np.multiply(scores[start : start + len(cells)], 1e6, dtype=np.float64)
        cells["digits"][: len(rows)] = spelt.take(np.rint(rows, out=rows).astype(np.intp))
        file.write(cells[: len(rows)].tobytes())

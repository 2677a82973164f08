"""Writes the matrix of all genes' scores, which is filled on disk if it is too large for memory."""

import math
import shutil
import tempfile
from functools import partial
from typing import BinaryIO

import numpy as np

from clcluster.core.files import Writer
from clcluster.core.memory import available_memory
from clcluster.core.types import Floats
from clcluster.io.folders import Destination
from clcluster.io.table import row_blocks
from clcluster.similarity.comparison import GeneComparison
from clcluster.similarity.matrix import fill_matrix
from clcluster.workflow.heuristics import WorkflowHeuristics
from clcluster.workflow.results import Seconds

_CELL = np.dtype([("digits", "u8"), ("end", "S1")])
_CELLS_AT_ONCE = 1 << 17


def matrix_writer(comparison: GeneComparison, as_text: bool, destination: Destination, seconds: Seconds) -> Writer:
    """Writes NPY, or `as_text` CSV. A large matrix is scored while it is written, so keep the comparison open."""
    shape, dtype = comparison.shape, comparison.dtype
    on_disk = math.prod(shape) * dtype.itemsize > available_memory() * WorkflowHeuristics.current().matrix_memory_share
    cell_bytes = _CELL.itemsize + on_disk * dtype.itemsize if as_text else dtype.itemsize
    n_bytes, folder = math.prod(shape) * cell_bytes, destination.nearest_folder()
    # A mapped file that outgrows its disk would end the process without a word.
    if n_bytes > (free := shutil.disk_usage(folder).free):
        raise ValueError(
            f"the matrix needs {n_bytes / 1e9:,.1f} GB, and {folder} has {free / 1e9:,.1f} GB free; "
            "use `top=` or `threshold=`"
        )

    def filled(scores: Floats) -> Floats:
        with seconds.timing("score"):
            fill_matrix(comparison, scores, 0.0)
        return scores

    def fill_on_disk(file: BinaryIO) -> None:
        if as_text:
            with tempfile.TemporaryFile(dir=destination.folder) as scratch:
                write_six_decimals(file, filled(np.memmap(scratch, dtype, "w+", shape=shape)))
        else:
            mapped = np.lib.format.open_memmap(file.name, "w+", dtype, shape)
            filled(mapped)
            mapped.flush()

    save = write_six_decimals if as_text else _write_npy
    return fill_on_disk if on_disk else partial(save, scores=filled(np.empty(shape, dtype)))


def _write_npy(file: BinaryIO, scores: Floats) -> None:
    """In pieces, between which Ctrl-C is seen."""
    np.lib.format.write_array_header_1_0(file, np.lib.format.header_data_from_array_1_0(scores))
    for rows in row_blocks(scores):
        file.write(scores[rows].data)


def write_six_decimals(file: BinaryIO, scores: Floats) -> None:
    """Scores from 0 to 1 as C's "%f" writes them. Each is eight characters, which are looked up in two parts."""
    heads = np.array([f"{thousandths / 1000:.3f}" for thousandths in range(1001)], "S8").view(np.uint64)
    tails = np.array([f"{rest:03}".rjust(8, "\0") for rest in range(1000)], "S8").view(np.uint64)
    cells = np.empty((max(1, _CELLS_AT_ONCE // scores.shape[1]), scores.shape[1]), _CELL)
    cells["end"], cells["end"][:, -1] = b",", b"\n"
    for start in range(0, len(scores), len(cells)):
        millionths = np.rint(np.multiply(scores[start : start + len(cells)], 1e6, dtype=np.float64)).astype(np.intp)
        thousandths, lines = millionths // 1000, cells[: len(millionths)]
        lines["digits"] = heads.take(thousandths) | tails.take(millionths - 1000 * thousandths)
        file.write(lines.tobytes())

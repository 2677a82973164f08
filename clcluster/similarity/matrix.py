"""The dense matrix of scores."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyopencl as cl
import pyopencl.array as cl_array
from numpy.typing import NDArray

from clcluster.runtime.arrays import element_steps, wait_for
from clcluster.similarity.comparison import GeneComparison
from clcluster.similarity.scorer import BlockScorer, BlockTarget, Pairs


def fill_matrix(comparison: GeneComparison, out: Any, undefined: float) -> None:
    """`out` is a NumPy array of any floats, or a contiguous pyopencl array of the scores' type."""
    if isinstance(out, cl_array.Array):
        wait_for(out)
        _fill_buffer(comparison, out.base_data, element_steps(out)[0], undefined)
        return
    profile = comparison.scorers[0].session.profile
    plain = out.dtype == comparison.dtype and out.flags.c_contiguous and out.flags.aligned
    if len(comparison.scorers) == 1 and not profile.gpu and plain and out.nbytes <= profile.max_allocation:
        _fill_in_place(comparison, out, undefined)
    else:
        _fill_by_copies(comparison, out, undefined)


def _fill_in_place(comparison: GeneComparison, out: NDArray[np.floating], undefined: float) -> None:
    """A CPU's kernels can write straight to the caller's memory."""
    queue = comparison.scorers[0].session.queue
    buffer = cl.Buffer(queue.context, cl.mem_flags.WRITE_ONLY | cl.mem_flags.USE_HOST_PTR, hostbuf=out)
    try:
        _fill_buffer(comparison, buffer, 0, undefined)
        # A driver may have worked on a copy, which mapping brings back.
        mapped: Any = cl.enqueue_map_buffer(queue, buffer, cl.map_flags.READ, 0, out.shape, out.dtype)[0]
        mapped.base.release(queue)
    finally:
        queue.finish()
        buffer.release()


def _fill_buffer(comparison: GeneComparison, buffer: Any, offset: int, undefined: float) -> None:
    def target(pairs: Pairs) -> BlockTarget:
        pitch = comparison.shape[1]
        return BlockTarget(buffer, offset + pairs.rows.start * pitch + pairs.columns.start, pitch)

    def task(scorer: BlockScorer[Any], blocks: Iterator[Pairs]) -> None:
        for pairs in blocks:
            mirror = target(pairs.transposed) if comparison.symmetric else None
            last = scorer.score_into(pairs, target(pairs), mirror, undefined)
        last.wait()  # which reports a failed launch

    comparison.each(task)


def _fill_by_copies(comparison: GeneComparison, out: NDArray[np.floating], undefined: float) -> None:
    """Only two blocks are on a device at a time, and none on the host, so `out` may be larger than either."""

    def task(scorer: BlockScorer[Any], blocks: Iterator[Pairs]) -> None:
        for pairs in blocks:
            if comparison.symmetric:
                scored = scorer.score_with_transpose(pairs, undefined)
            else:
                scored = [(pairs, scorer.score(pairs, undefined))]
            for (rows, columns, _), scores in scored:
                scorer.session.download(scores, scorer.dtype, out[rows.start : rows.stop, columns.start : columns.stop])

    comparison.each(task)

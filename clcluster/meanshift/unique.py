"""Find equal rows on the device, by hashing."""

import numpy as np
import pyopencl as cl

from clcluster.meanshift.workspace import RowList, Workspace
from clcluster.runtime import SEGMENT
from clcluster.runtime.profile import ceil_div, power_of_two_above


def unique_rows(
    work: Workspace,
    name: str,
    rows: cl.Buffer,
    weights: cl.Buffer,
    chosen: RowList,
    parents: cl.Buffer,
    *,
    first: bool = False,
) -> RowList:
    """A new list, in the same order, of one representative for each set of equal rows of positive weight.

    That is the set's last row, or its `first`. `parents` gets each chosen row's; a row without weight is its own.
    """
    n_slots, n_segments = 2 * power_of_two_above(chosen.n), ceil_div(chosen.n, SEGMENT)
    table, flip = work.zeros("hash table", n_slots), 0xFFFFFFFF if first else 0
    slots, counts = work.uints("other list", chosen.n), work.uints("counts", n_segments)
    kept, total = work.uints(name, chosen.n), work.uints("total", 1)
    work.run_each("hash_insert", chosen.n, rows, work.n_features, weights, *chosen, flip, table, n_slots, slots)
    work.run_groups("mark_unique", n_segments, *chosen, flip, table, slots, parents, counts)
    work.run_groups("compact", n_segments, *chosen, slots, counts, kept, total)
    return RowList(kept, int(work.session.read(total, 1, np.uint32)[0]))

"""Find equal rows on the device, by hashing."""

import numpy as np
import pyopencl as cl

from clcluster.meanshift.workspace import RowList, Workspace
from clcluster.runtime import SEGMENT
from clcluster.runtime.profile import ceil_div, power_of_two_above


def distinct(
    work: Workspace,
    name: str,
    rows: cl.Buffer,
    weights: cl.Buffer,
    chosen: RowList,
    leaders: cl.Buffer,
    *,
    first: bool = False,
) -> RowList:
    """A new list, in the same order, of one leader for each set of equal rows of positive weight.

    The leader is the set's last row, or its `first`. `leaders` gets it for each chosen row; a row without weight
    gets itself.
    """
    n_slots, n_segments = 2 * power_of_two_above(chosen.n), ceil_div(chosen.n, SEGMENT)
    table, flip = work.zeros("hash table", n_slots), 0xFFFFFFFF if first else 0
    slots, counts = work.uints("other list", chosen.n), work.uints("counts", n_segments)
    kept, total = work.uints(name, chosen.n), work.uints("total", 1)
    work.run_each("enlist", chosen.n, rows, work.n_features, weights, *chosen, flip, table, n_slots, slots)
    work.run_groups("elect", n_segments, *chosen, flip, table, slots, leaders, counts)
    work.run_groups("compact", n_segments, *chosen, slots, counts, kept, total)
    return RowList(kept, int(work.session.read(total, 1, np.uint32)[0]))

"""Sort lists of rows on the device: into a k-d tree, or by a key."""

import pyopencl as cl

from clcluster.meanshift.workspace import RowList, Workspace
from clcluster.runtime.profile import ceil_div, power_of_two_above


def kd_sort(work: Workspace, rows: cl.Buffer, chosen: RowList) -> None:
    """Put the list in the order of a k-d tree: every aligned run of leaf_size x 2^k rows lies close together.

    Nodes are split at medians, so their number follows the rows, and neither their range nor the bandwidth.
    """
    keys, size = work.reals("keys", chosen.n), power_of_two_above(chosen.n)
    while size > work.leaf_size:
        n_items = chosen.n if work.profile.gpu else ceil_div(chosen.n, size)
        work.run("kd_split", n_items, rows, work.n_features, *chosen, size, keys, wide=work.wide)
        if work.profile.gpu:
            _sort_runs(work, keys, chosen, size, rows, 0)
        size //= 2


def sort_by_key(work: Workspace, keys: cl.Buffer, rows: cl.Buffer, chosen: RowList) -> None:
    """Sort keys and list alike, ascending: by key, and then by the rows' coordinates."""
    _sort_runs(work, keys, chosen, power_of_two_above(chosen.n), rows, work.n_features)


def _sort_runs(work: Workspace, keys: cl.Buffer, chosen: RowList, size: int, rows: cl.Buffer, n_ties: int) -> None:
    """A GPU merges many runs at once, which takes more comparisons and fewer launches."""
    source, target = (keys, chosen.buffer), (work.reals("other keys", chosen.n), work.uints("other list", chosen.n))
    n_bits = size.bit_length() - 1
    n_passes = 2 * ceil_div(n_bits, 10 if work.profile.gpu else 2)  # an even number ends in the caller's buffers
    for number in range(n_passes):
        run, merged = (1 << ceil_div(n_bits * done, n_passes) for done in (number, number + 1))
        work.run_each("merge_runs", chosen.n, *source, chosen.n, run, merged, rows, n_ties, *target)
        source, target = target, source

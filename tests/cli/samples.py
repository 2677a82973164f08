"""Small files of three well-separated groups, in three columns, for which other tests have built the kernels."""

from pathlib import Path

import numpy as np

from tests.io.fcs_files import fcs_bytes

MARKERS = {"FL1": "CD3", "FL2": "CD4", "FL3": "CD8"}
SPILLOVER = np.array([[1, 0.2, 0], [0.01, 1, 0.1], [0.05, 0.3, 1]])


def cells(sizes=(120, 60, 20), seed=0):
    """Each cell's group, and its values after compensation and arcsinh with the cofactor 150."""
    rng = np.random.default_rng(seed)
    groups = rng.permutation(np.repeat(range(3), sizes))
    return groups, 1 + 4 * np.eye(3)[groups] + rng.normal(0, 0.2, (len(groups), 3))


def save_fcs(path, values, spillover=SPILLOVER, order=("Time", *MARKERS), markers=MARKERS, saturated=()):
    """The raw events that give `values`. Channels of `order` that are not among the markers count the events."""
    raw = dict(zip(MARKERS, (150 * np.sinh(values) @ spillover).T, strict=True))
    raw["FL2"][list(saturated)] = 262143
    keywords = {f"$P{n}S": markers.get(channel) for n, channel in enumerate(order, 1)}
    keywords["SPILL"] = ",".join(["3", *MARKERS, *map(str, spillover.flat)])
    events = np.column_stack([raw.get(channel, np.arange(len(values))) for channel in order])
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_bytes(fcs_bytes(events, order, keywords))
    return path


def save_csv(path, values, header="a,b,c", **more):
    """`more` are further columns."""
    rows = [[*map(str, row), *(str(column[n]) for column in more.values())] for n, row in enumerate(values.tolist())]
    Path(path).write_text("".join(",".join(row) + "\n" for row in [[header, *more], *rows]))
    return path

"""The tables that describe a fitted model itself: a map's units, and mean shift's modes and seeds."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from clcluster.core.types import Floats, Integers
from clcluster.io.results import Column, table_of


def units(som: Any, titles: Sequence[str], groups: Integers | None) -> pa.Table:
    unit = np.arange(len(som.codebook_))
    columns: list[Column] = [
        ("unit", unit),
        ("row", unit // som.shape[1]),
        ("column", unit % som.shape[1]),
        ("label", unit if groups is None else groups),
        ("size", np.bincount(som.labels_ + 1, minlength=len(unit) + 1)[1:]),
        ("umatrix", som.umatrix().ravel()),
        *((f"code_{title}", column) for title, column in zip(titles, som.codebook_.T, strict=True)),
    ]
    return table_of(columns)


def centres(shift: Any, titles: Sequence[str]) -> pa.Table:
    modes = shift.cluster_centers_
    return table_of([("label", np.arange(len(modes))), *_coordinates(modes, [f"centre_{title}" for title in titles])])


def points(shift: Any, titles: Sequence[str]) -> pa.Table:
    return table_of(_coordinates(shift.points_, titles))


def _coordinates(places: Floats, titles: Sequence[str]) -> list[Column]:
    """Values that single precision holds are given in it, so that they are written without digits of no meaning."""
    with np.errstate(over="ignore", under="ignore"):
        single = np.asarray(places.T, np.float32, order="C")
    return list(zip(titles, single if np.array_equal(single, places.T) else np.array(places.T, order="C"), strict=True))

"""Check rows and weights, and choose their precision, as mean shift needs them."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from clcluster.core.choices import Precision
from clcluster.runtime import Session
from clcluster.runtime.arrays import on_host
from clcluster.shards import CheckedTable, Survey, check_table, choose_frame
from clcluster.shards.blocks import take_rows
from clcluster.shards.origin import Frame


def check_weighted(estimator: Any, X: Any, sample_weight: Any) -> CheckedTable:
    """Weights are scaled by a power of two, so that whole ones add up exactly and ties between modes stay ties."""
    table = check_table(estimator, X, sample_weight, fitted=False)
    if table.weights is None:
        return table
    given = on_host(sample_weight)
    scale = math.ldexp(0.5, math.frexp(table.mean_weight)[1])
    return replace(table, weights=np.full(table.n_rows, np.asarray(given, np.float64)) / scale, mean_weight=scale)


def have_double(sessions: Sequence[Session]) -> bool:
    return all(session.profile.fp64 for session in sessions)


def precision_for(precision: Precision, table: CheckedTable, sessions: Sequence[Session]) -> Precision:
    """Integers count as doubles where they can, since many of their distances are exactly a bandwidth."""
    whole = table.values.dtype.kind in "biu"
    return "double" if precision == "auto" and whole and have_double(sessions) else precision


def with_frame(
    table: CheckedTable, precision: Precision, frame: Survey | Frame | None, sessions: Sequence[Session]
) -> tuple[CheckedTable, np.dtype[np.floating]]:
    """The table with its origin, and the type to compute in: see shards/framing.py."""
    take = partial(take_rows, sessions[0], table)
    return choose_frame(table, precision_for(precision, table, sessions), frame, sessions, take)

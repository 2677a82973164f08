"""The markers that are not clustered on. They are prepared like the rest, for each population's medians."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from clcluster.io.curves import Curve
from clcluster.io.fcs.treatment import transform_of, transformed_columns
from clcluster.io.table import Table
from clcluster.workflow.preparation import columns


@dataclass(frozen=True)
class OtherMarkers:
    """As the first file had them."""

    columns: list[str]
    markers: list[str] | None
    titles: list[str]
    curves: list[Curve | None]

    def positions_in(self, table: Table) -> list[int | None]:
        """None for one that the table lacks, or has another stain or words in. The clusters do not depend on it."""
        every = range(len(self.columns))
        return self._find(table, every) or [next(iter(self._find(table, [n])), None) for n in every]

    def _find(self, table: Table, which: Sequence[int]) -> list[int | None]:
        markers = self.markers and [self.markers[n] for n in which]
        with suppress(ValueError):
            positions, _ = columns.match(table, [self.columns[n] for n in which], markers, "")
            if not columns.other_stains(table, positions, markers) and not table.invalid_cells.keys() & set(positions):
                return list(positions)
        return []


def are_transformed(table: Table, clustered: list[int], others: list[int]) -> list[bool]:
    """Judged together with the clustered markers, since a few dim ones alone would look so."""
    both = clustered + others
    return transformed_columns(table, both, transform_of(table, both))[len(clustered) :]


def with_gaps(values: Any, positions: Sequence[int | None]) -> Any:
    """A column of NaN is put in for each position that is None. `values` may be a Dask array."""
    if None not in positions:
        return values
    present = iter(values.T)
    gap = np.full_like(values, np.nan, shape=len(values))
    return np.stack([gap if position is None else next(present) for position in positions], axis=1)

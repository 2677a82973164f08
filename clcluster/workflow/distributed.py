"""A study whose rows are read and prepared on a Dask cluster's workers, and stay there for the fit."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from clcluster.core.types import Floats, Integers
from clcluster.io.parquet import ParquetPart
from clcluster.io.source import naming
from clcluster.io.table import Table
from clcluster.runtime.selection import Settings, portable_settings
from clcluster.workflow.heuristics import WorkflowHeuristics
from clcluster.workflow.preparation.recipe import Recipe


def rows_of(parts: Sequence[ParquetPart], head: Table, recipe: Recipe, like: Floats) -> Any:
    """A Dask array of all rows, treated as those of `head` were to give `like`. Only the columns needed are read."""
    import dask
    import dask.array as da

    columns = head.columns
    if not recipe.compensate:
        columns = [columns[position] for position in recipe.positions]
        recipe = replace(recipe, positions=list(range(len(columns))))
    read = partial(_read, columns, head.values.dtype, recipe)
    chunks = [
        da.from_delayed(dask.delayed(partial(read, part))(), (len(part.rows), like.shape[1]), like.dtype)
        for part in parts
    ]
    return da.concatenate(chunks).persist()


def _read(columns: list[str], dtype: np.dtype[Any], recipe: Recipe, part: ParquetPart) -> Floats:
    with naming(part.path):
        return recipe.transformed(recipe.compensated(part.read(columns, dtype))).values


def fit_on_a_worker(model: Any, rows: Any) -> Any:
    """For a model that needs all its rows on one device."""
    import dask

    device, verbose = model.device, model.verbose
    fit = partial(_fit, portable_settings(device), model.set_params(device=None, verbose=0))
    return dask.delayed(fit)(rows).compute().set_params(device=device, verbose=verbose)


def _fit(settings: Settings, model: Any, rows: Floats) -> Any:
    from clcluster.shards.dask.assignment import assigned_device, this_worker

    with assigned_device(settings, this_worker()):
        return model.fit(rows)


def sample_rows(values: Any, labels: Integers) -> tuple[Floats, Integers]:
    """Evenly spaced rows, few enough to fetch and draw, and their labels."""
    step = -(-values.size // WorkflowHeuristics.current().picture_cells)
    return values[::step].compute(), labels[::step]

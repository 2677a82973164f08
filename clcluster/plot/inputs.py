"""From whatever the caller has to named columns, numbered clusters and fitted attributes."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Self, cast

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from clcluster.core.columns import is_frame
from clcluster.core.types import Floats, Integers
from clcluster.estimator.fitted import with_dropped
from clcluster.estimator.tables import preparation_of, prepare_table
from clcluster.io import Table, find_columns
from clcluster.shards.encoded import EncodedRows

Feature = int | str
Names = Iterable[object] | None

FEWEST_ROWS = 5
"""A smaller cluster is taken for outliers, and stretches no axis or colour scale."""


def as_table(X: Any, names: Names = None, model: Any = None, every_column: bool = False) -> Table:
    """The numeric columns of X, which are not copied if they are of one type. With a model, those that it knows.

    A Table is prepared as an estimator would prepare it. With `every_column`, its other columns stay, as stored.
    """
    known = _column_names(model)
    if isinstance(X, Table):
        # A model without steps that takes all the columns, or knows them by name, was fitted to them as they are.
        is_as_stored = known is not None or getattr(model, "n_features_in_", None) == len(X.columns)
        if preparation_of(model) or not (is_as_stored or names is not None):
            return _prepared(X, names, model, every_column and model is None)
        table = X if names is None else Table(X.values, check_names(names, len(X.columns)))
    elif is_frame(X):
        numeric = X.select_dtypes(["number", "bool"], exclude="timedelta")
        plain = all(isinstance(dtype, np.dtype) and dtype.kind == "f" for dtype in numeric.dtypes)
        values = _as_rows(numeric.to_numpy() if plain else numeric.to_numpy(float, na_value=np.nan))
        table = Table(values, check_names(numeric.columns if names is None else names, values.shape[1]))
    else:
        values = _as_rows(X)
        usable = known if known is not None and len(known) == values.shape[1] else None
        return Table(values, check_names(usable if names is None else names, values.shape[1]))
    if hasattr(model, "feature_names_in_") and names is None and list(known) != table.columns:
        return table.take(find_columns(table, list(known)))
    return table


def _prepared(table: Table, names: Names, model: Any, every_column: bool) -> Table:
    prepared, _ = prepare_table(table, model)
    values = with_dropped(prepared.table.values, prepared.dropped)
    if every_column:
        whole = np.array(table.values)
        whole[:, prepared.recipe.positions] = values
        return Table(whole, table.columns, markers=table.markers)
    if names is not None:
        return Table(values, check_names(names, values.shape[1]))
    return Table(values, prepared.table.columns, markers=prepared.table.markers)


def _column_names(model: Any) -> Any:
    """What the model calls its features, or None."""
    if steps := preparation_of(model):
        return Table(np.empty((0, len(steps.columns))), steps.columns, markers=steps.markers).titles
    return getattr(model, "feature_names_in_", None)


def _as_rows(X: Any) -> Floats:
    if isinstance(X, EncodedRows):  # a study's, which stay on the device
        return cast(Floats, X)
    if hasattr(X, "nnz") or hasattr(X, "queue"):
        raise TypeError("X must be a dense array in the host's memory: pass X.toarray() or X.get().")
    values = np.asarray(X)
    if values.dtype.kind not in "biuf":
        raise ValueError(f"X must hold numbers, not {values.dtype}.")
    if values.ndim not in (1, 2) or not values.size:
        raise ValueError(f"X must be rows x columns of numbers, at least one of each, not of the shape {values.shape}.")
    return values[:, None] if values.ndim == 1 else values


def check_names(names: Names, count: int, noun: str = "column") -> list[str]:
    if names is None:
        return [f"{noun} {position}" for position in range(count)]
    listed = [names] if isinstance(names, str) else [str(name) for name in names]
    if len(listed) != count:
        raise ValueError(f"names has {len(listed):,} entries, and there are {count:,} {noun}s.")
    return listed


def model_table(model: Any, vectors: Floats, names: Names) -> Table:
    """A model's own vectors, under the names of the features that it was fitted to."""
    given = _column_names(model) if names is None else names
    return Table(np.asarray(vectors, np.float64), check_names(given, vectors.shape[1]))


def find_features(table: Table, features: Feature | Iterable[Feature]) -> list[int]:
    """Positions, from positions, names and marker names."""
    count, positions = len(table.columns), []
    for feature in features if isinstance(features, Iterable) and not isinstance(features, str) else [features]:
        if isinstance(feature, str):
            positions += find_columns(table, [feature])
        elif isinstance(feature, Integral) and not isinstance(feature, bool) and -count <= int(feature) < count:
            positions.append(int(feature) % count)
        else:
            raise ValueError(f"A feature must be a column's name or a number from 0 to {count - 1}, not {feature!r}.")
    if not positions:
        raise ValueError("features is empty.")
    return positions


def fitted(model: Any, *attributes: str) -> Any:
    """The first of these attributes that the model has."""
    for attribute in attributes:
        if hasattr(model, attribute):
            return getattr(model, attribute)
    raise ValueError(
        f"This picture needs a fitted model with {' or '.join(attributes)}, which this {type(model).__name__} lacks."
    )


def finite_quantiles(values: Floats, shares: Sequence[float]) -> NDArray[np.float64]:
    """Of the finite values; zeros if there is none."""
    finite = values[np.isfinite(values)].astype(np.float64)
    return np.quantile(finite, shares) if len(finite) else np.zeros(len(shares))


@dataclass(frozen=True)
class Clusters:
    """The labels that occur, numbered from 0 in their order. Rows with -1 or no label are one cluster more."""

    codes: Integers
    names: list[str]
    sizes: Integers
    unassigned: int | None
    numbers: Integers | None
    """Each cluster's label, if all are whole numbers from 0 up. The unassigned rows have 0."""

    @classmethod
    def of(cls, labels: Any, n_rows: int, argument: str = "labels") -> Self:
        if isinstance(labels, cls):
            return labels
        if not isinstance(labels, list) and np.ndim(labels) != 1:
            raise ValueError(f"{argument} must be one-dimensional, not of the shape {np.shape(labels)}.")
        if len(labels) != n_rows:
            raise ValueError(f"{argument} has {len(labels):,} entries, where {n_rows:,} are needed.")
        if isinstance(labels, np.ndarray) and not labels.dtype.isnative:
            labels = labels.astype(labels.dtype.newbyteorder("="))
        try:
            column = pa.array(labels, from_pandas=True)
        except pa.ArrowException as error:
            raise ValueError(f"{argument} must be all numbers or all text: {error}") from None
        if isinstance(column, pa.ChunkedArray):
            column = column.combine_chunks()
        encoded = column.dictionary_encode()
        found = [*encoded.dictionary.to_pylist(), None]
        places = encoded.indices.cast(pa.int32()).fill_null(len(found) - 1).to_numpy()
        found = [None if label == -1 else label for label in found]
        counts = np.bincount(places, minlength=len(found))
        present = sorted({label for label, count in zip(found, counts, strict=True) if count}, key=_natural)
        numbers = {label: code for code, label in enumerate(present)}
        codes = np.array([numbers.get(label, 0) for label in found], np.int32)
        sizes = np.bincount(codes, counts).astype(np.int64)
        names = [_spelled(label) for label in present]
        digits = ["0" if label is None else name for label, name in zip(present, names, strict=True)]
        whole = np.array(digits, np.int64) if all(re.fullmatch("0|[1-9][0-9]{0,17}", one) for one in digits) else None
        return cls(codes[places], names, sizes, numbers.get(None), whole)


def _natural(label: Any) -> tuple[Any, ...]:
    """M2 comes before M10, and no label last."""
    if isinstance(label, str):
        return 0, [int(part) if n % 2 else part for n, part in enumerate(re.split(r"(\d+)", label))], label
    return (1,) if label is None else (0, label)


def _spelled(label: Any) -> str:
    if label is None:
        return "unassigned"
    return str(int(label) if isinstance(label, float) and label.is_integer() else label)

"""What the uses of a fitted model share."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from clcluster.core.memory import new_result
from clcluster.core.types import Floats
from clcluster.shards import CheckedTable, Shards, frame_of


def best_of(model: Any) -> Any:
    """The mixture that a search chose, or any other model itself."""
    return getattr(model, "best_estimator_", model)


def fitted_centres(model: Any) -> Floats:
    """Those of a clustering's components, units, clusters or modes."""
    fitted = best_of(model)
    name = next(name for name in ("means_", "codebook_", "cluster_centers_") if hasattr(fitted, name))
    return np.asarray(getattr(fitted, name))


def new_labels(model: Any, rows: Any) -> NDArray[np.int64]:
    """As the fit would have labelled them: mean shift's `label` follows its `assign` and `cluster_all`."""
    return np.asarray(getattr(model, "label", model.predict)(rows))


def precision_used(model: Any) -> str | None:
    """What the model was fitted in: "single" or "double". None if it keeps no record, as when it was set by hand."""
    frame = frame_of(best_of(model))
    return None if frame is None else frame.precision


def check_features(table: CheckedTable, name: str, vectors: ArrayLike) -> None:
    """Refuse a fitted attribute of another width than the rows. A caller may have set it by hand."""
    if (width := np.shape(vectors)[-1]) != table.n_features:
        raise ValueError(f"X has {table.n_features} features, but {name} has {width}.")


def row_labels(shards: Shards, task: Callable[..., None], *arguments: Any) -> NDArray[np.int64]:
    """A label for each row. `task(shard, *arguments, out)` fills in those of its shard."""
    out = new_result((shards.table.n_rows,), np.int64)
    shards.each(task, *arguments, out)
    return out


def row_values(shards: Shards, task: Callable[..., None], *arguments: Any, width: int | None = None) -> Floats:
    """As `row_labels`, for a real for each row, or `width` of them."""
    n_rows = shards.table.n_rows
    out = new_result((n_rows,) if width is None else (n_rows, width), shards.result_dtype)
    shards.each(task, *arguments, out)
    return out


def with_dropped(results: NDArray[Any], dropped: NDArray[np.bool_] | None) -> NDArray[Any]:
    """A result for every row of the table. A dropped row has the label -1, or NaN."""
    if dropped is None:
        return results
    are_labels = results.dtype.kind == "i"
    dtype = results.dtype if are_labels else np.result_type(results.dtype, np.float32)
    whole = np.full((len(dropped), *results.shape[1:]), -1 if are_labels else np.nan, dtype)
    whole[~dropped] = results
    return whole

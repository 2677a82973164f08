"""Lets the estimators' methods, and the package's functions, take the `Table` that `read_table` returns.

Preparing a table is the workflow's job, so this is the one module that imports against the direction of the layers.
It does so only once it is given a table: a fit to an array loads no reader and no workflow.
"""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Any, Literal, cast

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from clcluster.core.columns import FileTable, Named
from clcluster.estimator.base import Method
from clcluster.estimator.fitted import best_of, with_dropped
from clcluster.estimator.metaclusters import regroup
from clcluster.runtime import DeviceSelector
from clcluster.shards.dask.inputs import is_dask

if TYPE_CHECKING:
    from clcluster.workflow.preparation import Preparation, Prepared


def preparation_of(model: Any) -> "Preparation | None":
    """None for a model that was fitted to an array or a DataFrame."""
    return getattr(model, "preparation_", None)


def set_preparation(model: Any, steps: "Preparation | None") -> None:
    """Let a model keep these steps, or none. The mixture that a search chose is a model of its own."""
    for estimator in (model, best_of(model)):
        if steps is None:
            vars(estimator).pop("preparation_", None)
        else:
            estimator.preparation_ = steps


def prepare_table(
    table: Any, model: Any = None, *, genes: bool = False, device: DeviceSelector = None
) -> "tuple[Prepared, Preparation]":
    """The table by a fitted model's steps, or else by the default ones for cells or for genes; and those steps."""
    from clcluster.workflow.preparation import prepare_for_estimator

    return prepare_for_estimator(table, model, genes, device or getattr(model, "device", None))


def fits_table(method: Method) -> Method:
    """For a method that fits. A Table gets the default columns and steps, which the model keeps as `preparation_`.

    A fit that goes on from the last one, as `partial_fit` does, repeats that one's steps.
    """

    @wraps(method)
    def fit(model: Any, X: Any, *args: Any, **kwargs: Any) -> Any:
        goes_on = method.__name__ == "partial_fit" or getattr(model, "warm_start", False)
        resumed = model if goes_on and hasattr(model, "n_features_in_") else None
        steps, dropped = preparation_of(resumed), None
        if isinstance(X, FileTable):
            prepared, settled = prepare_table(X, resumed, device=model.device)
            X, dropped, steps = prepared.named, prepared.dropped, steps or settled
        elif steps:
            steps.require_scale(X)
        result = _without_dropped(dropped, method, model, X, *args, **kwargs)
        set_preparation(model, steps and steps.without_metaclusters())  # the clusters have moved
        if dropped is not None:
            model._keep_places(dropped)
        return with_dropped(result, dropped) if isinstance(result, np.ndarray) else result

    return cast(Method, fit)


def takes_table(gives: Literal["labels", "rows", "summary"]) -> Callable[[Method], Method]:
    """For a fitted model's method. A Table is prepared by the model's steps, and other rows must be on their scale.

    The method `gives` a label for each row, other results for each row, or a summary of all. A Table's labels are the
    model's metaclusters if it has any, and a row that the steps drop keeps its place.
    """

    def decorate(method: Method) -> Method:
        rows_name = list(inspect.signature(method).parameters)[1]

        @wraps(method)
        def use(model: Any, *given: Any, **kwargs: Any) -> Any:
            if not given and rows_name not in kwargs:
                return method(model, **kwargs)  # which says what is missing
            (X, *args), steps = given or (kwargs.pop(rows_name),), preparation_of(model)
            if not isinstance(X, FileTable):
                if steps:
                    steps.require_scale(X)
                return method(model, X, *args, **kwargs)
            check_is_fitted(model)
            prepared, _ = prepare_table(X, model)
            result = _without_dropped(prepared.dropped, method, model, prepared.named, *args, **kwargs)
            # A further argument chooses another map than the one whose units were grouped.
            is_own_map = all(argument is None for argument in (*args, *kwargs.values()))
            if gives == "labels" and steps and steps.metaclusters is not None and is_own_map:
                result = regroup(result, steps.metaclusters)
            if gives == "rows" and isinstance(result, tuple):
                return tuple(with_dropped(part, prepared.dropped) for part in result)
            is_by_row = gives != "summary" and np.shape(result)[:1] == (len(prepared.table.values),)
            return with_dropped(result, prepared.dropped) if is_by_row else result

        return cast(Method, use)

    return decorate


def group_rows(model: Any, labels: Any, groups: NDArray[np.int64]) -> NDArray[np.int64]:
    """`regroup`, unless the labels are the model's metaclusters already, as those that `predict` gives a Table are."""
    steps = preparation_of(model)
    if steps and steps.metaclusters is not None and not is_dask(labels):
        used, n_groups = np.unique(labels), steps.metaclusters.max() + 1
        if len(used) > 1 and used.max() < n_groups < len(groups):
            raise ValueError(
                "These labels are the model's own metaclusters, as predict gives them for a Table. The rows' units or "
                "components are among the columns of clcluster.workflow.predict(model, table)."
            )
    return regroup(labels, groups)


def prepared_rows(X: Any, device: DeviceSelector) -> Any:
    """For a function that treats all rows together: a Table with the default columns and steps, or else X itself."""
    return prepare_table(X, device=device)[0].named if isinstance(X, FileTable) else X


def prepared_genes(X: Any) -> Any:
    """The same for genes. A row that is no gene, such as a total, keeps its place, and its values are missing."""
    if not isinstance(X, FileTable):
        return X
    prepared, _ = prepare_table(X, genes=True)
    return Named(with_dropped(prepared.table.values, prepared.dropped), prepared.titles)


def _without_dropped(
    dropped: NDArray[np.bool_] | None, method: Callable[..., Any], model: Any, X: Any, *args: Any, **kwargs: Any
) -> Any:
    """Call the method, leaving the dropped rows out of its other arguments too, such as `sample_weight`."""

    def kept(argument: Any) -> Any:
        if dropped is None or np.shape(argument)[:1] != dropped.shape:
            return argument
        return np.asanyarray(argument)[~dropped]

    return method(model, X, *map(kept, args), **{name: kept(argument) for name, argument in kwargs.items()})

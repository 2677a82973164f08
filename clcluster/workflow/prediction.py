"""Applies a fitted model to new files."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from clcluster.workflow import models
from clcluster.workflow.clustering import Clustering
from clcluster.workflow.features import Features
from clcluster.workflow.reading import Input, read_study


def predict(model: Any, inputs: Input | Iterable[Input], **options: Any) -> Clustering | Features:
    """Label new files by a model, or give an RBM's features for them, as `clcluster predict` does.

    Parameters
    ----------
    model : fitted estimator or path
        The estimator, its file, or a folder of results that holds one.
    inputs : path or Table, or several
        They are prepared as the model's own input was.
    **options
        As for `read_study`.
    """
    if isinstance(model, str | os.PathLike):
        model = open_model(model_file(Path(model)))
    return read_study(inputs, like=model, **options).apply(model)


def model_file(path: Path) -> Path:
    return path / models.FILE if path.is_dir() else path


def open_model(path: Path) -> Any:
    """`load`, for a model that is to be applied to files."""
    model = models.load(path)
    if not hasattr(model, "n_features_in_"):  # `load` allows that, for a model whose attributes were set by hand
        raise ValueError(f"{path} is damaged or was never fitted: the {type(model).__name__} lacks n_features_in_")
    return model

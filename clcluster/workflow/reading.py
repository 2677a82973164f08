"""The two ways in: `read_study` for a fit, and `predict` for a model that has been fitted."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from clcluster import io
from clcluster.workflow.clustering import Clustering
from clcluster.workflow.gating.regions import Gate
from clcluster.workflow.gating.syntax import GateOption
from clcluster.workflow.measures import Threshold
from clcluster.workflow.models import model_file, open_model
from clcluster.workflow.paths import files_named
from clcluster.workflow.pooling import Input, Reader
from clcluster.workflow.preparation import Request
from clcluster.workflow.preparation.request import Arcsinh
from clcluster.workflow.results import Features
from clcluster.workflow.study import Study
from clcluster.workflow.truth import TruthOption


def read_study(
    inputs: Input | Iterable[Input],
    *,
    samples: Any = None,
    panel: Any = None,
    gate: GateOption | Sequence[GateOption] = (),
    above: str | Sequence[str] = (),
    columns: str | Sequence[str] | None = None,
    exclude: str | Sequence[str] = (),
    transpose: bool | None = None,
    compensate: bool | None = None,
    spillover: str | os.PathLike[str] | io.Spillover | None = None,
    arcsinh: Arcsinh = "auto",
    logicle: bool | io.Logicle = False,
    drop_margins: bool | None = None,
    allow_missing: bool = False,
    truth: TruthOption = None,
    like: Any = None,
    distributed: bool = False,
    raw_columns: int | None = None,
    **hints: Any,
) -> Study:
    """Read one or more files, choose their columns, compensate, gate and transform them, and pool them.

    Parameters
    ----------
    inputs : path or Table, or several
        A folder stands for its FCS files, or if it has none, its tables. The first file settles the columns and the
        steps, and the others are matched to it.
    samples : path, DataFrame or str, optional
        A sheet with a row for each file, and columns such as its group and patient. Or the name of a text column of
        the input, such as one of an h5ad file's `obs`, that gives each row's sample.
    panel : path or DataFrame, optional
        A sheet that names the channels' markers, and may say which to cluster on. CATALYST's is read as it is.
    gate : str, path or Gate, or a list, optional
        Keep the events that pass each in turn. The others get the label -1. A gate is "CD45 > 500",
        "2e4 < FSC-A < 2e5", "FSC-A, SSC-A in (x,y) (x,y) (x,y)", "not" and one of those, "cells", "singlets",
        "live:CHANNEL", "WORKSPACE.wsp:POPULATION", "GATING-ML.xml:GATE" or "RESULTS:LABEL". The numbers are
        compensated, but not transformed. A model's own gates come first, unless "none" is given.
    above : str or list of str, optional
        Thresholds such as "CD69 > 1500", in the same units. Each population's share above them is given and compared.
    columns, exclude : str or list of str, optional
        The columns to use in place of the default ones, and those to leave out.
    transpose : bool, optional
        Take the columns as the rows.
    compensate : bool, optional
        By default, a raw FCS file is compensated by its own matrix. No file is compensated twice.
    spillover : path or Spillover, optional
        A matrix to use instead.
    arcsinh : "auto", None, float or dict of floats by name, default="auto"
        "auto" transforms raw cytometry values to suit the instrument. In a dict, None leaves a column alone, and the
        key "*" stands for all other columns.
    logicle : bool or Logicle, default=False
        Use the logicle scale instead. True gives each channel the width that suits the first file.
    drop_margins : bool, optional
        Leave out events that are saturated in a column used. They get the label -1.
    allow_missing : bool, default=False
        Let missing values through, for a SOM or an RBM.
    truth : str, path or array, optional
        Known labels to score a clustering against: a column's name, a file, "FILE:COLUMN", or a label for each row.
    like : fitted estimator, optional
        Use its columns and its steps. `columns` then gives other names for them, in its order; and False, or None
        for `arcsinh`, skips a step.
    distributed : bool, default=False
        Let the workers of the current Dask client read the inputs, which are Parquet files or folders of them.
    raw_columns : int, optional
        The files hold only little-endian doubles, this many to a row.
    **hints
        How to read the files, such as `sheet` or `decimal`: as for `clcluster.read_table`.
    """
    not_inputs, gates = files_named([spillover]), [gate] if isinstance(gate, str | os.PathLike | Gate) else list(gate)
    if spillover is not None and not isinstance(spillover, io.Spillover):
        spillover = io.read_spillover(spillover)
    wanted = None if columns is None else as_names(columns)
    request = Request(wanted, as_names(exclude), transpose, compensate, spillover, arcsinh, drop_margins, allow_missing)
    is_described = samples is not None or panel is not None or bool(gates or above)
    request = replace(request, logicle=logicle, panel=panel, is_described=is_described)
    how: dict[str, Any] = {"distributed": distributed, "raw_columns": raw_columns, "hints": hints}
    study = Reader(request, truth, like, sheet=samples, gates=gates, not_inputs=not_inputs, **how).read(inputs)
    thresholds = {one.name: one for one in (Threshold.of(text, study) for text in as_names(above))}
    return replace(study, thresholds=list(thresholds.values()))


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


def as_names(option: str | Sequence[str]) -> list[str]:
    return [option] if isinstance(option, str) else list(option)

"""The tables of a `Clustering`. docs/reference/command.md lists their columns."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from clcluster.core.types import Floats, Integers
from clcluster.io.results import Column, table_of, without_nan
from clcluster.workflow.comparison import GroupComparison
from clcluster.workflow.grouping import MetaclusterCurve

if TYPE_CHECKING:
    from clcluster.workflow.clustering import Clustering

NAME = "population"
"""The heading of the populations' names."""
PARQUET = "labels.parquet"


def all_tables(found: "Clustering") -> dict[str, pa.Table]:
    study, tables = found.study, {"labels": labels(found), "summary": summary(found)}
    if found.is_fit and hasattr(found.model, "codebook_"):
        tables["units"] = _units(found)
    if found.is_fit and hasattr(found.model, "cluster_centers_"):
        tables["centres"] = _centres(found)
    if found.curve:
        tables["metaclusters"] = _curve(found.curve)
    if len(study.samples.names) > 1:
        tables["shares"] = shares(found)
    if study.is_by_sample:
        tables["medians"] = medians(found)
    if study.gate_counts:
        tables["gates"] = study.gate_table()
    if found.comparison:
        tables["comparison"] = comparison(found, found.comparison)
    if found.agreement:
        tables["confusion"] = found.agreement.confusion
    return tables


def labels(found: "Clustering") -> pa.Table:
    per_row = {name: found.study.with_dropped_rows(cells) for name, cells in found.columns.items()}
    return found.study.row_table({**dict(label_columns(found, per_row["label"])), **per_row})


def label_columns(found: "Clustering", labels: Integers) -> list[Column]:
    """With their names, if any population has one. Another goes by its number, and the label -1 has none."""
    if not found.names:
        return [("label", labels)]
    names = ["", *(found.name_of(label) for label in range(int(labels.max(initial=0)) + 1))]
    return [("label", labels), (NAME, pa.DictionaryArray.from_arrays((labels + 1).astype(np.int32), names))]


def summary(found: "Clustering") -> pa.Table:
    populations = found.populations
    columns = [*label_columns(found, populations.labels), ("size", populations.sizes), ("share", populations.shares)]
    columns += zip((f"median_{title}" for title in found.study.titles), populations.medians.T, strict=True)
    return table_of(columns)


def shares(found: "Clustering") -> pa.Table:
    return table_of(_by_sample(found))


def medians(found: "Clustering") -> pa.Table:
    study, measures = found.study, found.measures
    with np.errstate(invalid="ignore"):
        values = [*np.moveaxis(measures.medians, 2, 0), *np.moveaxis(measures.shares_above, 2, 0)]
    headings = [*(f"median_{title}" for title in study.markers), *(f"share_{one.name}" for one in study.thresholds)]
    columns = _by_sample(found) + [
        (name, without_nan(cells.ravel())) for name, cells in zip(headings, values, strict=True)
    ]
    taken, n_populations = {name for name, _ in columns}, len(found.populations.labels)
    for heading, cells in study.samples.columns.items():
        columns.append((f"sample_{heading}" if heading in taken else heading, np.repeat(cells, n_populations).tolist()))
    return table_of(columns)


def comparison(found: "Clustering", compared: GroupComparison) -> pa.Table:
    tests, design = compared.findings, compared.design
    columns = label_columns(found, found.populations.labels[tests.population])
    columns += [
        ("quantity", pa.array(compared.quantities).take(tests.quantity)),
        ("effect", tests.effect),
        ("p", tests.p),
        ("p_adjusted", compared.p_adjusted),
        ("group", pa.array(design.groups[1:]).take(tests.contrast)),
        ("reference", pa.array(design.groups[:1] * len(tests.p), pa.string())),
        *((name, getattr(tests, name)) for name in ("group_mean", "reference_mean", "n_group", "n_reference")),
    ]
    return table_of(columns)


def coordinates(places: Floats, titles: Sequence[str]) -> list[Column]:
    """Values that single precision holds are given in it, so that they are written without digits of no meaning."""
    with np.errstate(over="ignore", under="ignore"):
        single = np.asarray(places.T, np.float32, order="C")
    return list(zip(titles, single if np.array_equal(single, places.T) else np.array(places.T, order="C"), strict=True))


def _by_sample(found: "Clustering") -> list[Column]:
    """Every population in every sample, even where it is empty."""
    names, present, sizes = found.study.samples.names, found.populations.labels, found.measures.sizes
    return [
        ("file", [name for name in names for _ in present]),
        *label_columns(found, np.tile(present, len(names))),
        ("size", sizes.ravel()),
        ("share", (sizes / np.maximum(sizes.sum(axis=1, keepdims=True), 1)).ravel()),
    ]


def _centres(found: "Clustering") -> pa.Table:
    centres, groups = found.model.cluster_centers_, found.groups
    numbers = np.arange(len(centres))
    first = label_columns(found, numbers) if groups is None else [("cluster", numbers), *label_columns(found, groups)]
    return table_of([*first, *coordinates(centres, [f"centre_{title}" for title in found.study.titles])])


def _units(found: "Clustering") -> pa.Table:
    som, unit = found.model, np.arange(len(found.model.codebook_))
    columns: list[Column] = [
        ("unit", unit),
        ("row", unit // som.shape[1]),
        ("column", unit % som.shape[1]),
        *label_columns(found, unit if found.groups is None else found.groups),
        ("size", _unit_sizes(found.clusters, len(unit))),
        ("umatrix", som.umatrix().ravel()),
        *zip((f"code_{title}" for title in found.study.titles), som.codebook_.T, strict=True),
    ]
    return table_of(columns)


def _unit_sizes(units: Integers, n_units: int) -> Integers:
    return np.bincount(units[units >= 0] if units.min() < 0 else units, minlength=n_units)


def _curve(curve: MetaclusterCurve) -> pa.Table:
    is_chosen = (curve.counts == curve.chosen).view(np.uint8)
    return table_of([("metaclusters", curve.counts), ("unexplained", curve.unexplained), ("chosen", is_chosen)])

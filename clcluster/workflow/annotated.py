"""A clustering as an AnnData, with each part where scanpy expects it."""

from typing import TYPE_CHECKING, Any

import numpy as np

import clcluster
from clcluster.io.h5ad import require_anndata
from clcluster.io.names import distinct_names
from clcluster.workflow.population_tables import NAME, comparison

if TYPE_CHECKING:
    from clcluster.workflow.clustering import Clustering

FILE = "study.h5ad"


def to_anndata(found: "Clustering") -> Any:
    anndata, study = require_anndata(), found.study
    import pandas as pd

    def by_sample(cells: list[str]) -> Any:
        return pd.Categorical(cells, list(filter(None, dict.fromkeys(cells))))[study.sample_numbers]

    def by_number(numbers: Any, name_of: Any = str) -> Any:
        """scanpy takes whole numbers for a scale, and categories for clusters."""
        present, codes = np.unique(numbers, return_inverse=True)
        names = [name_of(number) for number in present.tolist()]
        return pd.Categorical(names, list(dict.fromkeys(names)))[codes]

    kept = slice(None) if study.dropped is None else ~study.dropped
    events = np.concatenate([np.arange(file.n_rows) for file in study.files])[kept]
    obs: dict[str, Any] = {"file": by_sample(study.samples.names), "event": events}
    for name, cells in found.columns.items():
        if not name.startswith("umap"):
            obs[name] = by_number(cells) if cells.dtype.kind == "i" else cells
    if found.names:
        obs[NAME] = by_number(found.columns["label"], found.name_of)
    for heading, texts in study.samples.columns.items():
        heading = heading.replace("/", "_")  # which HDF5 takes for a folder
        obs[f"sample_{heading}" if heading in obs or heading == "_index" else heading] = by_sample(texts)
    is_named = all(file.index for file in study.files) and len(set(names := study.row_names)) == len(names)
    index = np.array(names, object)[kept] if is_named else np.arange(len(events)).astype(str)

    var = {
        "channel": study.channels,
        "marker_class": pd.Categorical(["type"] * len(study.titles) + ["state"] * len(study.other_titles)),
    }
    uns: dict[str, Any] = {"version": clcluster.__version__, "steps": ", ".join(study.preparation.phrases)}
    if found.comparison:
        uns |= {"method": found.comparison.method, "comparison": comparison(found, found.comparison).to_pandas()}
    places = [cells for name, cells in found.columns.items() if name.startswith("umap")]
    return anndata.AnnData(
        np.hstack([np.asarray(study.values), np.asarray(study.other_values)]),
        pd.DataFrame(obs, index),
        pd.DataFrame(var, distinct_names(study.markers)),
        uns={"clcluster": uns},
        obsm={"X_umap": np.column_stack(places)} if places else None,
    )

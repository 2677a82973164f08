"""Reads and writes AnnData's files, through the anndata package."""

from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa

from clcluster.core.extras import import_extra
from clcluster.io.arrays import as_floats
from clcluster.io.hints import Hints
from clcluster.io.names import listed
from clcluster.io.source import Source, damage
from clcluster.io.table import LeftOut, Table, numbered_columns


def require_anndata() -> Any:
    return import_extra("anndata", "anndata", "an h5ad file")


def read_h5ad(source: Source, hints: Hints) -> Table:
    """X, or the layer or entry of `obsm` that `hints.sheet` names. The columns of `obs` are kept as text."""
    read = require_anndata().io.read_elem
    import h5py

    faults = (OSError, KeyError, TypeError, RuntimeError)
    with source.open_seekable() as stream, damage("h5ad file", *faults), h5py.File(stream) as file:
        if not all(isinstance(file.get(name), h5py.Group) for name in ("obs", "var")):
            raise ValueError("this HDF5 file is no h5ad of anndata 0.7 or later; save it as that, or as Parquet or CSV")
        stored = {name: file[part][name] for part in ("obsm", "layers") for name in file.get(part, ())}
        stored |= {"X": file["X"]} if "X" in file else {}
        if (chosen := stored.get(name := hints.sheet or "X")) is None:
            raise ValueError(f"it has no matrix {name!r}; use `sheet=` with one of {listed(list(stored))}")
        matrix, rows = read(chosen), read(file["obs"])
        columns = getattr(matrix, "columns", None) if chosen.parent.name == "/obsm" else read(file["var"]).index
    values = as_floats(matrix.tocsr() if hasattr(matrix, "tocsr") else np.asarray(matrix))
    texts = {str(name): pa.array(cells.astype("string"), pa.string()) for name, cells in rows.items()}
    is_named = not hints.no_row_names and not rows.index.equals(rows.reset_index(drop=True).index.astype(str))
    return Table(
        values,
        numbered_columns(values.shape[1]) if columns is None else list(map(str, columns)),
        index=list(map(str, rows.index)) if is_named else None,
        index_name=rows.index.name or "",
        left_out=[LeftOut(name, "in obs") for name in texts],
        texts=texts,
    )


def write_h5ad(cells: Any, file: BinaryIO) -> None:
    """Write an AnnData to a file that is open for reading too."""
    import h5py

    with h5py.File(file, "w") as root:
        require_anndata().io.write_elem(root, "/", cells)

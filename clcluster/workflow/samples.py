"""A study's samples, and what is known of each: its group, its patient and so on."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clcluster.core.phrases import listed
from clcluster.core.types import Integers
from clcluster.io.names import fold, places_of
from clcluster.io.sheets import given_text, origin_of, read_annotations
from clcluster.io.source import naming
from clcluster.io.table import Table
from clcluster.workflow.paths import bare_stem, file_named


@dataclass(frozen=True, eq=False)
class Samples:
    """A sample is a file, unless a column of the input names each row's."""

    names: list[str]
    columns: dict[str, list[str]]
    """By its heading, each column of the sample sheet, in the order of `names`. A cell that is not given is ""."""
    of_rows: Integers | None = None
    """For each row of the files, the number of its sample, unless the samples are the files."""


def from_sheet(option: Any, names: Sequence[str], paths: Sequence[Path | None]) -> Samples:
    """`option` is a file, "FILE:SHEET", a DataFrame or a dict of columns. One column must name each input once."""
    finder = _FileFinder(names, paths)
    source, sheet = file_named(option) or (option, None)
    with naming(origin_of(source, "samples")):
        table = read_annotations(source, lambda cell: bool(finder.find(cell)), sheet)
        rows, unknown = dict[int, int](), list[str]()
        for row, cell in enumerate(table.columns[table.key]):
            if len(found := finder.find(cell)) > 1:
                raise ValueError(f"{cell!r} may be any of {listed([names[n] for n in found])}; write its folder too")
            if not found:
                unknown += [cell] * bool(cell)
            elif rows.setdefault(found[0], row) != row:
                raise ValueError(f"it has two rows for {names[found[0]]}")
        faults = (
            [f"it has no row for {listed(lacking)}"]
            if (lacking := [names[n] for n in range(len(names)) if n not in rows])
            else []
        )
        faults += [f"no input is named {listed(unknown)}"] if unknown and rows else []
        if faults:
            raise ValueError(", and ".join(faults))
        if not any(table.headings):
            raise ValueError("it needs a header, such as file,group")
        if repeated := [heading for heading in table.headings if heading and table.headings.count(heading) > 1]:
            raise ValueError(f"two columns are headed {repeated[0]!r}")
    headed = [(n, heading) for n, heading in enumerate(table.headings) if heading and n != table.key]
    return Samples(
        list(names), {heading: [table.columns[n][rows[file]] for file in range(len(names))] for n, heading in headed}
    )


class _FileFinder:
    """A cell names a file by as much of the end of its path as it likes, in any case, with or without its suffix."""

    def __init__(self, names: Sequence[str], paths: Sequence[Path | None]) -> None:
        self._paths = [_parts(os.path.abspath(path) if path else name) for name, path in zip(names, paths, strict=True)]
        self._by_name = defaultdict(set)
        for number, (name, *_) in enumerate(self._paths):
            for spelling in (name, name.removesuffix(".gz"), bare_stem(name)):
                self._by_name[spelling].add(number)

    def find(self, cell: str) -> list[int]:
        """The files whose folders agree longest with the cell's. A sheet may well come from another machine."""
        if not (parts := _parts(cell)):
            return []
        shared = {n: _n_alike(self._paths[n][1:], parts[1:]) for n in self._by_name.get(parts[0], ())}
        return sorted(n for n, count in shared.items() if count == max(shared.values()))


def _n_alike(one: list[str], other: list[str]) -> int:
    return len(list(takewhile(bool, map(str.__eq__, one, other))))


def _parts(path: str) -> list[str]:
    """From the name up, with either kind of slash."""
    return [fold(part) for part in reversed(PureWindowsPath(path).parts)]


class SampleColumn:
    """Gathers the text columns of inputs that hold several samples, as an h5ad file does."""

    def __init__(self, name: str) -> None:
        self._name, self._texts = name, list[dict[str, Any]]()

    def take(self, table: Table) -> None:
        if not (places := places_of(self._name, headings := list(table.texts))):
            others = f"; there are {listed(headings)}" if headings else ""
            raise ValueError(f"`samples=`: there is no file {self._name!r}, and no text column of that name{others}")
        self._name = headings[places[0]]
        self._texts.append(dict(table.texts))

    def samples(self) -> Samples:
        """The other text columns become the sheet, if each has one value in every sample."""
        encoded = self._column(self._name)
        names, of_rows = encoded.dictionary.to_pylist(), encoded.indices.to_numpy()
        if not all(map(given_text, names)):
            raise ValueError(f"`samples=`: some rows have no {self._name}")
        firsts, columns = np.unique(of_rows, return_index=True)[1], {}
        for heading in self._texts[0]:
            if all(heading in texts for texts in self._texts):
                codes = (cells := self._column(heading)).indices.to_numpy()
                if np.array_equal(codes[firsts][of_rows], codes):
                    columns[heading] = list(map(given_text, cells.take(firsts).to_pylist()))
        return Samples(names, columns, of_rows)

    def _column(self, heading: str) -> pa.DictionaryArray:
        parts = [pa.chunked_array([texts[heading]]).cast(pa.string()).combine_chunks() for texts in self._texts]
        return pc.fill_null(pa.concat_arrays(parts), "").dictionary_encode()

"""A study's samples, and what is known of each: its group, its patient and so on."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clcluster.core.phrases import listed
from clcluster.core.types import Integers
from clcluster.io.names import places_of, words
from clcluster.io.sheets import Annotations, SheetKind, given_text, origin_of, read_annotations
from clcluster.io.source import naming
from clcluster.io.table import Table
from clcluster.workflow.paths import bare_stem, closest, file_named, path_parts

_FILE_WORDS = {"file", "files", "filename", "fcs", "path"}
_HEADING_WORDS = {*_FILE_WORDS, "name", "sample", "id", "group", "condition", "treatment", "patient", "donor", "batch"}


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
        kind = SheetKind(lambda cell: bool(finder.find(cell)), _HEADING_WORDS, ("file", "group"))
        table = read_annotations(source, kind, sheet)
        table = replace(table, key=finder.column(table))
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
        self._by_name, self._full_names = defaultdict[str, dict[int, str]](dict), set[str]()
        for number, (name, path) in enumerate(zip(names, paths, strict=True)):
            whole = os.path.abspath(path) if path else name
            self._full_names.add(own := path_parts(whole)[0])
            for spelling in (own, own.removesuffix(".gz"), bare_stem(own)):
                self._by_name[spelling][number] = whole

    def find(self, cell: str) -> list[int]:
        return closest(cell, self._by_name.get(path_parts(cell)[0], {}))

    def column(self, table: Annotations) -> int:
        """The one that names the files. Where those are called 1.fcs, 2.fcs and so on, any numbers might."""
        found = [[self.find(cell) for cell in cells] for cells in table.columns]
        ranks = [
            (
                any(files) and not _FILE_WORDS.isdisjoint(words(heading).split()),
                sum(path_parts(cell)[0] in self._full_names for cell in cells),
                len({file for some in files for file in some}),
            )
            for heading, cells, files in zip(table.headings, table.columns, found, strict=True)
        ]
        first, *equals = (n for n, rank in enumerate(ranks) if rank == max(ranks))
        if rivals := [n for n in equals if found[n] != found[first]]:
            headings = f"{table.headings[first]!r} and {table.headings[rivals[0]]!r}"
            raise ValueError(f"{headings} both name the files, but differently; head the right one file")
        return first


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

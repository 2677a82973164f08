"""Writes a command's results: each file whole or not at all, and over nothing without consent."""

import csv
import io
import os
import secrets
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from clcluster.io.cells import number_pattern
from clcluster.io.table import Table

Column = tuple[str, NDArray[Any] | Sequence[str]]
Writer = Callable[[BinaryIO], None]


@dataclass(frozen=True)
class Destination:
    """A folder for results. `force` allows replacing files in it, though never one of `inputs`."""

    folder: Path
    force: bool = False
    inputs: Sequence[Path] = ()

    def check(self, names: Iterable[str]) -> None:
        """Raise ValueError unless files of these names can be written. Creates nothing."""
        nearest = next(path for path in (self.folder, *self.folder.parents) if os.path.lexists(path))
        if not nearest.is_dir():
            raise ValueError(f"{nearest} is not a folder")
        if not os.access(nearest, os.W_OK | os.X_OK):
            raise ValueError(f"no permission to write in {nearest}")
        for path in (self.folder / name for name in names):
            if path.is_dir():
                raise ValueError(f"{path} is a folder")
            if path.exists() and any(source.exists() and path.samefile(source) for source in self.inputs):
                raise ValueError(f"{path} is the input; choose another output folder")
            if os.path.lexists(path) and not self.force:
                raise ValueError(f"{path} exists; use --force to replace it")

    def write(self, files: Mapping[str, Writer]) -> None:
        """Write every file under a temporary name, and rename them only once all are complete."""
        self.check(files)
        self.folder.mkdir(parents=True, exist_ok=True)
        drafts = {name: self.folder / f".{name}.{secrets.token_hex(4)}.part" for name in files}
        try:
            for name, write in files.items():
                with drafts[name].open("xb") as file:
                    write(file)
                    file.flush()
                    os.fsync(file.fileno())
            for name, draft in drafts.items():
                draft.replace(self.folder / name)
        finally:
            for draft in drafts.values():
                draft.unlink(missing_ok=True)


def with_row_names(table: Table, columns: list[Column]) -> list[Column]:
    """The table's row names, if it has any, and then `columns`. Their heading is "name" if their own is taken."""
    if table.index is None:
        return columns
    taken = table.index_name in ("", *(name for name, _ in columns))
    return [("name" if taken else table.index_name, table.index), *columns]


def csv_writer(columns: Sequence[Column]) -> Writer:
    """Writes named columns as UTF-8 CSV. Each is an array of numbers, or a list or Arrow dictionary of strings."""

    def write(file: BinaryIO) -> None:
        header = io.StringIO()
        csv.writer(header).writerow(_as_text(pa.array([name for name, _ in columns])).to_pylist())
        file.write(header.getvalue().removesuffix("\r\n").encode() + b"\n")

        arrays = [_as_text(pa.array(cells)) for _, cells in columns]
        # Arrow quotes every string or none.
        plain = [array.dictionary if isinstance(array, pa.DictionaryArray) else array for array in arrays]
        texts = [array for array in plain if array.type == pa.string()]
        quote = any(pc.any(pc.match_substring_regex(text, r'[",\r\n]')).as_py() for text in texts)
        options = pyarrow.csv.WriteOptions(
            include_header=False, batch_size=1 << 16, quoting_style="needed" if quote else "none"
        )
        pyarrow.csv.write_csv(pa.table(arrays, names=[str(n) for n in range(len(arrays))]), file, options)

    return write


def _as_text(cells: pa.Array) -> pa.Array:
    """Put an apostrophe before any string that a spreadsheet would run as a formula."""
    if isinstance(cells, pa.DictionaryArray):
        return pa.DictionaryArray.from_arrays(cells.indices, _as_text(cells.dictionary))
    if cells.type != pa.string():
        return cells
    risky = pc.match_substring_regex(cells, r"^[-=+@\t\r]")
    if not pc.any(risky).as_py():
        return cells
    formula = pc.and_not(risky, pc.match_substring_regex(cells, f"^({number_pattern('.')})$"))
    return pc.if_else(formula, pc.binary_join_element_wise("'", cells, ""), cells)

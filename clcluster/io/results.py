"""Writes a command's results: all of them whole or none at all, and over nothing without consent."""

import csv
import io
import os
import secrets
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from clcluster.io.cells import number_pattern

Column = tuple[str, NDArray[Any] | Sequence[str]]
Writer = Callable[[BinaryIO], None]

_CELLS_AT_ONCE = 1 << 19


@dataclass(frozen=True)
class Destination:
    """A folder for results. `force` allows replacing files in it, though never one of `inputs`."""

    folder: Path
    force: bool = False
    inputs: Sequence[Path] = ()

    def check(self, names: Iterable[str]) -> None:
        """Raise ValueError unless files of these names can be written. Creates nothing."""
        nearest = self.nearest_folder()
        if not nearest.is_dir():
            raise ValueError(f"{nearest} is not a folder")
        if not os.access(nearest, os.W_OK | os.X_OK):
            raise ValueError(f"no permission to write in {nearest}")
        for path in (self.folder / name for name in names):
            if path.is_dir():
                raise ValueError(f"{path} is a folder")
            if self.is_input(path):
                raise ValueError(f"{path} is the input; choose another output folder")
            if os.path.lexists(path) and not self.force:
                raise ValueError(f"{path} exists; use --force to replace it")

    def nearest_folder(self) -> Path:
        """The folder, or the nearest above it that exists."""
        return next(path for path in (self.folder, *self.folder.parents) if os.path.lexists(path))

    def is_input(self, path: Path) -> bool:
        return path.exists() and any(source.exists() and path.samefile(source) for source in self.inputs)

    def write(self, files: Mapping[str, Writer], remove: Sequence[str] = ()) -> None:
        """Write the files in order, and remove those of `remove`. After a failure, the folder is as it was."""
        self.check(files)
        new_folders = list(takewhile(lambda path: not path.exists(), (self.folder, *self.folder.parents)))
        drafts = {name: self._hidden("part") for name in files}
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            for name, write in files.items():
                with _blaming(self.folder / name), drafts[name].open("xb") as file:
                    write(file)
                    file.flush()
                    os.fsync(file.fileno())
            self._publish(drafts, remove)
        except BaseException:
            for draft in drafts.values():
                draft.unlink(missing_ok=True)
            for folder in new_folders:
                with suppress(OSError):
                    folder.rmdir()
            raise

    def _publish(self, drafts: Mapping[str, Path], remove: Sequence[str]) -> None:
        """Old files are set aside until the last draft has its name, and put back if it never gets it."""
        *others, last = drafts
        aside = {name: self._hidden("old") for name in (*others, *remove)}
        try:
            for name, place in aside.items():
                with suppress(FileNotFoundError):
                    (self.folder / name).replace(place)
            for name, draft in drafts.items():
                with _blaming(self.folder / name):
                    draft.replace(self.folder / name)
        finally:
            failed = drafts[last].exists()
            for name, place in aside.items():
                if not failed:
                    place.unlink(missing_ok=True)
                elif os.path.lexists(place):
                    place.replace(self.folder / name)
                elif name in drafts and not drafts[name].exists():
                    (self.folder / name).unlink()

    def _hidden(self, suffix: str) -> Path:
        return self.folder / f".clcluster-{secrets.token_hex(8)}.{suffix}"


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    """A failed write names no file, or a temporary one."""
    try:
        yield
    except OSError as error:
        if error.errno and (not error.filename or Path(error.filename).suffix == ".part"):
            error.filename, error.filename2 = os.fspath(path), None
        raise


def csv_writer(columns: Sequence[Column]) -> Writer:
    """Writes named columns as UTF-8 CSV. Each is an array of numbers, or a list or Arrow dictionary of strings.

    A masked number is an empty cell.
    """

    def write(file: BinaryIO) -> None:
        header = io.StringIO()
        csv.writer(header).writerow(_as_text(pa.array([name for name, _ in columns])).to_pylist())
        file.write(header.getvalue().removesuffix("\r\n").encode() + b"\n")

        arrays = [_as_text(pa.array(cells)) for _, cells in columns]
        # Arrow quotes every string or none.
        plain = [array.dictionary if isinstance(array, pa.DictionaryArray) else array for array in arrays]
        texts = [array for array in plain if array.type == pa.string()]
        quote = any(pc.any(pc.match_substring_regex(text, r'[",\r\n]')).as_py() for text in texts)
        n_rows = max(1, _CELLS_AT_ONCE // len(arrays))
        options = pyarrow.csv.WriteOptions(
            include_header=False, batch_size=n_rows, quoting_style="needed" if quote else "none"
        )
        for batch in pa.table(arrays, names=[str(n) for n in range(len(arrays))]).to_batches(n_rows):
            pyarrow.csv.write_csv(batch, file, options)  # in pieces, between which Ctrl-C is seen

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

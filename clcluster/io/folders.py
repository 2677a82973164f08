"""Writes files into a folder: all of them whole or none at all, and over nothing without consent.

One writer at a time holds the folder's lock. It works in a hidden folder, whose content says how far it has come, so
that the next writer can undo the work of one that was killed:

    new/NAME      a draft that has yet to take its place
    old/NAME      the file that stood there
    placed/NAME   the identity of a draft that is about to take its place, or has

The last draft's move completes the writing.
"""

import os
import secrets
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import takewhile
from pathlib import Path
from typing import BinaryIO

from clcluster.io.locks import locked

Writer = Callable[[BinaryIO], None]

_PREFIX, _SUFFIX = ".clcluster-", ".part"


class Destination:
    """A folder for results. `force` allows replacing files in it, though never one of `inputs`."""

    def __init__(self, folder: Path, force: bool = False, inputs: Sequence[Path] = ()) -> None:
        self.folder, self.force, self.inputs = folder, force, inputs
        self._is_held = False
        self._consented: dict[str, str] | None = None

    def reserve(self) -> None:
        """Before long work: clear what a killed run left, and let `force` cover only the files that are here now."""
        if os.access(self.folder, os.W_OK | os.X_OK) and any(self._unfinished()):
            with self.holding():
                pass
        self._consented = {}
        with suppress(OSError):  # `check` explains
            self._consented = {entry.name: _identity(Path(entry)) for entry in os.scandir(self.folder)}

    def check(self, names: Iterable[str]) -> None:
        """Raise ValueError unless files of these names can be written. Creates nothing."""
        nearest = self.nearest_folder()
        if not nearest.is_dir():
            raise ValueError(f"{nearest} is not a folder")
        if not os.access(nearest, os.W_OK | os.X_OK):
            raise ValueError(f"no permission to write in {nearest}")
        for path in filter(os.path.lexists, (self.folder / name for name in names)):
            if path.is_dir():
                raise ValueError(f"{path} is a folder")
            if self.is_input(path):
                raise ValueError(f"{path} is the input; choose another output folder")
            if self._consented is not None and self._consented.get(path.name) != _identity(path):
                raise ValueError(
                    f"{path} was written by another run meanwhile, and stays; choose another output folder"
                )
            if not self.force:
                raise ValueError(f"{path} exists; use `force=True` to replace it")

    def nearest_folder(self) -> Path:
        """The folder, or the nearest above it that exists."""
        return next(path for path in (self.folder, *self.folder.parents) if os.path.lexists(path))

    def is_input(self, path: Path) -> bool:
        return path.exists() and any(source.exists() and path.samefile(source) for source in self.inputs)

    @contextmanager
    def holding(self) -> Iterator[None]:
        """Make the folder, and keep other writers out of it. After a failure, the folders that were made are gone."""
        if self._is_held:
            yield
            return
        self.check(())
        new_folders = list(takewhile(lambda path: not path.exists(), (self.folder, *self.folder.parents)))
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with locked(self.folder) as is_alone:
                self._is_held = True
                for work in self._unfinished() if is_alone else ():
                    with suppress(PermissionError):  # another user's
                        self._finish(work)
                yield
        except BaseException:
            for folder in new_folders:
                with suppress(OSError):
                    folder.rmdir()
            raise
        finally:
            self._is_held = False

    def write(self, files: Mapping[str, Writer], remove: Sequence[str] = ()) -> None:
        """Write the files in order, and remove those of `remove`. After a failure, the folder is as it was."""
        with self.holding():
            self.check(files)
            work = self.folder / f"{_PREFIX}{secrets.token_hex(8)}{_SUFFIX}"
            try:
                for stage in ("new", "old", "placed"):
                    (work / stage).mkdir(parents=True)
                for name, write in files.items():
                    with _blaming(self.folder / name, work), (work / "new" / name).open("xb") as file:
                        write(file)
                        file.flush()
                        os.fsync(file.fileno())
                self.check(files)  # where there are no locks, another run may have finished meanwhile
                self._publish(work, list(files), remove)
            finally:
                self._finish(work)

    def _publish(self, work: Path, names: list[str], remove: Sequence[str]) -> None:
        for name in (*names[:-1], *remove):
            with suppress(FileNotFoundError):
                (self.folder / name).replace(work / "old" / name)
        for name in names:
            with _blaming(self.folder / name, work):
                (work / "placed" / name).write_text(_identity(work / "new" / name))
                (work / "new" / name).replace(self.folder / name)

    def _finish(self, work: Path) -> None:
        """Remove a writer's hidden folder. If it did not complete, first put back what was here before."""
        if not work.is_dir():  # the draft of a single file
            work.unlink(missing_ok=True)
            return
        if any(work.glob("new/*")):
            for mark in work.glob("placed/*"):
                if os.path.lexists(path := self.folder / mark.name) and _identity(path) == mark.read_text():
                    path.unlink()
            for old in list(work.glob("old/*")):
                if not os.path.lexists(self.folder / old.name):  # or someone has saved a file of their own there since
                    old.replace(self.folder / old.name)
        shutil.rmtree(work)

    def _unfinished(self) -> list[Path]:
        return list(self.folder.glob(f"{_PREFIX}*{_SUFFIX}"))


def _identity(path: Path) -> str:
    status = path.lstat()
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns}"


@contextmanager
def _blaming(path: Path, work: Path) -> Iterator[None]:
    """A failed write names no file, or a hidden one."""
    try:
        yield
    except OSError as error:
        if error.errno and (not error.filename or work.name in Path(error.filename).parts):
            error.filename, error.filename2 = os.fspath(path), None
        raise

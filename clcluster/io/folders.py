"""Writes a set of files into a folder: all of them or none, and over nothing without consent.

One writer at a time holds the folder's lock. It works in a hidden folder, whose content says how far it has come, so
that its work can be undone, by itself after a failure or by the next writer after a kill:

    new/NAME      a finished file that has yet to take its place
    old/NAME      the file that stood there
    placed/NAME   the identity of a new file that is about to take its place, or has

The writing is complete once the last file has left new/.
"""

import errno
import os
import secrets
import shutil
import sys
import time
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import takewhile
from pathlib import Path

from clcluster.core.files import DRAFT_PREFIX, Writer, errors_naming, write_atomically
from clcluster.core.threads import background

_WORK_FOLDERS = f"{DRAFT_PREFIX}*.part"
_LOCK_FILE = ".clcluster.lock"
_RETRY_SECONDS = 0.05
_N_THREADS = 4


class Destination:
    """A folder for results. `force` allows replacing the files that are in it now, though never one of `inputs`.

    The files named in `replaceable` need no `force`.
    """

    def __init__(
        self, folder: Path, force: bool = False, inputs: Sequence[Path] = (), replaceable: Sequence[str] = ()
    ) -> None:
        self.folder, self.force, self.inputs, self._replaceable = folder, force, inputs, replaceable
        if os.access(folder, os.W_OK | os.X_OK) and any(folder.glob(_WORK_FOLDERS)):
            with self._locked():  # which undoes a killed writer's work
                pass
        self._present: dict[str, str] = {}
        with suppress(OSError):  # `check` explains a folder that cannot be listed
            self._present = {path.name: _identity(path) for path in folder.iterdir()}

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
            if self._present.get(path.name) != _identity(path):
                raise ValueError(f"{path} was written by another run meanwhile; choose another output folder")
            if not self.force and path.name not in self._replaceable:
                raise ValueError(f"{path} exists; use `force=True` to replace it")

    def nearest_folder(self) -> Path:
        """The folder, or the nearest above it that exists."""
        return next(path for path in (self.folder, *self.folder.parents) if os.path.lexists(path))

    def is_input(self, path: Path) -> bool:
        return path.exists() and any(source.exists() and path.samefile(source) for source in self.inputs)

    def write(self, files: Mapping[str, Writer], remove: Sequence[str] = (), late: Collection[str] = ()) -> None:
        """Write the files, and remove those of `remove`. After a failure, the folder is as it was.

        Other threads write most of them. The caller's own, which sees Ctrl-C, writes the first; then any whose content
        comes `late`; and at the end the last one, which may describe the others.
        """
        self.check(files)
        work = self.folder / _WORK_FOLDERS.replace("*", secrets.token_hex(8))
        with self._locked():
            try:
                for stage in ("new", "old", "placed"):
                    (work / stage).mkdir(parents=True)
                self._write_drafts(work / "new", files, late)
                self.check(files)  # another run may have finished since the first check
                self._publish(work, list(files), remove)
            finally:
                self._clean_up(work)

    def _write_drafts(self, drafts: Path, files: Mapping[str, Writer], late: Collection[str]) -> None:
        """After a failure, the files that have been begun are finished: HDF5 crashes if its file is closed under it."""

        def write(name: str) -> None:
            with errors_naming(self.folder / name):
                write_atomically(drafts / name, files[name])

        *names, last = files
        with background(_N_THREADS) as submit:
            others = {name: submit(write, name) for name in names[1:] if name not in late}
            for name in names:
                if name in others:
                    others[name].result()
                else:
                    write(name)
        write(last)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """Make the folder, and keep other writers out of it. After a failure, the folders that were made are gone."""
        new_folders = list(takewhile(lambda path: not path.exists(), (self.folder, *self.folder.parents)))
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with _lock(self.folder / _LOCK_FILE) as is_alone:
                for work in list(self.folder.glob(_WORK_FOLDERS)) if is_alone else ():
                    with suppress(PermissionError, NotADirectoryError):  # not this user's, or not a writer's
                        self._clean_up(work)
                yield
        except BaseException:
            for folder in new_folders:
                with suppress(OSError):
                    folder.rmdir()
            raise

    def _publish(self, work: Path, names: list[str], remove: Sequence[str]) -> None:
        for name in (*names[:-1], *remove):
            with suppress(FileNotFoundError):
                (self.folder / name).replace(work / "old" / name)
        for name in names:
            with errors_naming(self.folder / name):
                (work / "placed" / name).write_text(_identity(work / "new" / name))
                (work / "new" / name).replace(self.folder / name)

    def _clean_up(self, work: Path) -> None:
        """Remove a writer's hidden folder. If it did not complete, first put back what was here before."""
        if any(work.glob("new/*")):
            for mark in work.glob("placed/*"):
                if _identity(path := self.folder / mark.name) == mark.read_text():
                    path.unlink()
            for old in list(work.glob("old/*")):
                if not os.path.lexists(self.folder / old.name):  # or someone has saved a file of their own there since
                    old.replace(self.folder / old.name)
        with suppress(FileNotFoundError):
            shutil.rmtree(work)


def _identity(path: Path) -> str:
    """Changes when the file is replaced or edited, but not when it is renamed."""
    with suppress(FileNotFoundError):
        status = path.lstat()
        return f"{status.st_ino} {status.st_size} {status.st_mtime_ns}"
    return "absent"


@contextmanager
def _lock(path: Path) -> Iterator[bool]:
    """Wait for a lock that the system releases when its holder dies, and that leaves no file behind.

    Yields False if the file system has no locks, as on some clusters.
    """
    if sys.platform == "win32":  # which removes a temporary file when it is closed, or its process ends
        while True:
            with suppress(FileExistsError):
                descriptor = os.open(path, os.O_CREAT | os.O_EXCL | os.O_TEMPORARY)
                break
            time.sleep(_RETRY_SECONDS)
        with open(descriptor, "rb"):
            yield True
        return
    import fcntl

    while True:
        with path.open("ab") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX)
                if not (is_locked := os.path.samestat(os.fstat(file.fileno()), path.stat())):
                    continue  # the last holder has removed this file, and others have made a new one to lock
            except FileNotFoundError:
                continue  # or are about to
            except OSError as error:
                if error.errno not in (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP):
                    raise
                is_locked = False
            try:
                yield is_locked
            finally:
                path.unlink(missing_ok=True)
            return

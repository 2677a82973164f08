"""A lock on a folder that the system releases when its holder dies, and that leaves no file behind."""

import errno
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_FILE = ".clcluster.lock"
_RETRY_SECONDS = 0.05

if sys.platform == "win32":

    @contextmanager
    def locked(folder: Path) -> Iterator[bool]:
        """Wait for the lock. Windows removes a temporary file when it is closed, or its process ends."""
        while True:
            with suppress(FileExistsError):
                descriptor = os.open(folder / _FILE, os.O_CREAT | os.O_EXCL | os.O_TEMPORARY)
                break
            time.sleep(_RETRY_SECONDS)
        try:
            yield True
        finally:
            os.close(descriptor)

else:
    import fcntl

    @contextmanager
    def locked(folder: Path) -> Iterator[bool]:
        """Wait for the lock. Yields False if the file system has no locks, as on some clusters."""
        path = folder / _FILE
        while True:
            with path.open("ab") as file:
                try:
                    fcntl.flock(file, fcntl.LOCK_EX)
                    is_locked = True
                except OSError as error:
                    if error.errno not in (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP):
                        raise
                    is_locked = False
                if is_locked and not _is_at(file.fileno(), path):
                    continue  # the last holder has removed this file, so others will lock a new one
                try:
                    yield is_locked
                finally:
                    path.unlink(missing_ok=True)
                return


def _is_at(descriptor: int, path: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(descriptor), path.stat())
    except FileNotFoundError:
        return False

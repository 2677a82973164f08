"""Compiled programs, templates and verdicts on disk. A missing, read-only, full or damaged cache only costs time."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

import platformdirs

from clcluster.core.files import write_atomically

_DIGEST_BYTES = hashlib.sha256().digest_size
_NO_FOLDER = (OSError, RuntimeError)  # the second, for a user without a home


def folder() -> Path:
    return Path(os.environ.get("CLCLUSTER_CACHE_DIR") or platformdirs.user_cache_dir("clcluster"))


def key(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def load(key: str) -> bytes | None:
    try:
        content = (folder() / f"{key}.bin").read_bytes()
    except _NO_FOLDER:
        return None
    # Some drivers crash on a damaged binary instead of refusing it, so each is stored behind its digest.
    digest, binary = content[:_DIGEST_BYTES], content[_DIGEST_BYTES:]
    return binary if hashlib.sha256(binary).digest() == digest else None


def store(key: str, binary: bytes) -> None:
    with suppress(*_NO_FOLDER):
        folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        write_atomically(folder() / f"{key}.bin", hashlib.sha256(binary).digest() + binary)


def is_writable() -> bool:
    """Whether what is stored now can be loaded later."""
    name, content = key("trial", os.getpid()), os.urandom(8)
    store(name, content)
    kept = load(name) == content
    with suppress(*_NO_FOLDER):
        (folder() / f"{name}.bin").unlink()
    return kept

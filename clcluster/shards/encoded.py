"""Rows that reach a device as a file's own bytes, and are decoded there. The host never holds their values."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import tee
from typing import Any, Self

import numpy as np
import pyopencl as cl
from numpy.typing import DTypeLike, NDArray

from clcluster.runtime import Session
from clcluster.runtime.transfer import UploadedPiece
from clcluster.shards.deferred import Deferred

Decoder = Callable[[cl.Buffer, int], UploadedPiece]
"""Queues the decoding of so many rows on the session's staging queue. The result is valid until the next call."""


class EncodedPiece(Deferred):
    """Some rows of `stored`, which is rows x bytes. They are fetched by the thread that copies them."""

    def __init__(self, stored: Any, rows: range | NDArray[np.integer], decode: Decoder) -> None:
        super().__init__((len(rows), stored.shape[1]), np.dtype(np.uint8))
        self._stored, self.decode = stored, decode
        self._rows = slice(rows.start, rows.stop) if isinstance(rows, range) else rows

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self._stored[self._rows], dtype)


class EncodedRows(Deferred, ABC):
    """Single-precision rows. Indexing gives a few of them on the host, and `np.asarray` all of them."""

    @abstractmethod
    def pieces(self, session: Session, rows: range) -> Iterator[EncodedPiece]:
        """Those of these rows, in order."""

    @abstractmethod
    def take_columns(self, positions: Sequence[int]) -> Self:
        """The same rows with only these columns, which are still encoded."""

    @abstractmethod
    def __getitem__(self, key: Any) -> Any: ...


def decoded(session: Session, pieces: Iterable[EncodedPiece]) -> Iterator[UploadedPiece]:
    """Queue each piece's decoding, when it is asked for. Meanwhile, threads fetch the pieces that follow."""
    staging = session.staging
    if not session.profile.gpu:  # which reads the bytes where they lie
        for piece in pieces:
            staging.queue.finish()  # the last piece is let go
            yield piece.decode(session.borrow(np.asarray(piece)), len(piece))
        return
    now, ahead = tee(pieces)
    uploads = staging.upload(ahead, np.dtype(np.uint8), partial(session.buffer, "upload"))
    for piece, uploaded in zip(now, uploads, strict=True):
        yield piece.decode(uploaded.buffer, len(piece))

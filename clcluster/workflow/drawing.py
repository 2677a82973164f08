"""Pictures as PNG files, which are made while the tables are written.

One thread builds the figures, since matplotlib is not made for more. Helper processes paint them, side by side.
"""

import pickle
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from queue import SimpleQueue
from typing import Any, BinaryIO

from clcluster.core.files import Writer
from clcluster.core.helpers import HelperError, helper
from clcluster.core.threads import background

_Request = tuple[bytes, Future[bytes | None]]


@dataclass(frozen=True)
class PictureWriter:
    """`draw` takes the matplotlib Axes `ax`. It is called only when the picture is wanted."""

    draw: Callable[..., object]

    def __call__(self, file: BinaryIO) -> None:
        from clcluster.plot.png import new_figure, png_of

        file.write(png_of(new_figure(self.draw)))


class Painters:
    """Helpers that turn figures into PNG files. Start them early: each takes a second to get ready."""

    def __init__(self, count: int) -> None:
        self._requests: SimpleQueue[_Request | None] = SimpleQueue()
        self._count, self._idle = count, threading.Semaphore(0)
        for _ in range(count):
            threading.Thread(target=self._run_one, name="clcluster-painter", daemon=True).start()

    def close(self) -> None:
        for _ in range(self._count):
            self._requests.put(None)

    def offer(self, figure: Any) -> Future[bytes | None] | None:
        """The file, if a helper is free to paint it. That gives None if it fails."""
        if not self._idle.acquire(blocking=False):
            return None
        try:
            pickled = pickle.dumps(figure)
        except (pickle.PicklingError, AttributeError, TypeError):  # some releases of matplotlib keep local functions
            self._idle.release()
            return None
        self._requests.put((pickled, painted := Future[bytes | None]()))
        return painted

    def _run_one(self) -> None:
        with suppress(HelperError), helper("clcluster.plot.png:start_painter") as paint:
            self._idle.release()
            while request := self._requests.get():
                content = None
                try:
                    content = paint(request[0])
                    self._idle.release()
                finally:
                    request[1].set_result(content)


@contextmanager
def drawing(files: Mapping[str, Writer], painters: Painters | None = None) -> Iterator[dict[str, Writer]]:
    """Begin the pictures among the files, and give writers that wait for them.

    A picture may build a kernel, so a failure or Ctrl-C does not wait for the one that is being drawn.
    """

    def begin(picture: PictureWriter) -> Callable[[], bytes]:
        from clcluster.plot.png import new_figure, png_of

        figure = new_figure(picture.draw)
        if painted := painters and painters.offer(figure):
            return lambda: painted.result() or submit(png_of, figure).result()
        content = png_of(figure)
        return lambda: content

    with background(1, waits=False) as submit:
        begun = {name: submit(begin, one) for name, one in files.items() if isinstance(one, PictureWriter)}
        yield {name: partial(_copy, picture) for name, picture in begun.items()}


def _copy(picture: Future[Callable[[], bytes]], file: BinaryIO) -> None:
    file.write(picture.result()())

"""Pictures as PNG files, which are drawn while the tables are written."""

import io
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial
from typing import BinaryIO

from clcluster.core.files import Writer
from clcluster.core.threads import background


def png_writer(draw: Callable[..., object]) -> Writer:
    """It draws when it is called, on a figure of its own: there is no pyplot, and so no backend or display."""

    def write(file: BinaryIO) -> None:
        from matplotlib import style

        from clcluster.plot.canvas import PictureFigure

        with style.context("default"):  # a matplotlibrc that asks for LaTeX must not cost the results of a long fit
            figure = PictureFigure()
            draw(ax=figure.add_subplot())
            figure.savefig(file, format="png", dpi=200, bbox_inches="tight")

    return write


@contextmanager
def drawing(files: Mapping[str, Writer]) -> Iterator[dict[str, Writer]]:
    """Writers for the pictures among the files. They wait for one thread to draw: matplotlib is not made for more.

    A picture may build a kernel, so a failure or Ctrl-C does not wait for the one that is being drawn.
    """
    with background(1, waits=False) as submit:
        pictures = {name: submit(_drawn, draw) for name, draw in files.items() if name.endswith(".png")}
        yield {name: partial(_copy, picture) for name, picture in pictures.items()}


def _drawn(draw: Writer) -> bytes:
    draw(picture := io.BytesIO())
    return picture.getvalue()


def _copy(picture: Future[bytes], file: BinaryIO) -> None:
    file.write(picture.result())

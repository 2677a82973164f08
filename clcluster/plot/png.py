"""From a figure to the bytes of a PNG file. A helper process needs only this module and artists.py, which are light."""

import io
import pickle
import warnings
from collections.abc import Callable

from matplotlib import style
from matplotlib.figure import Figure

from clcluster.plot.artists import PictureFigure


def new_figure(draw: Callable[..., object]) -> Figure:
    """One of its own: there is no pyplot, and so no backend or display."""
    with style.context("default"):  # a matplotlibrc that asks for LaTeX must not cost the results of a long fit
        figure = PictureFigure()
        draw(ax=figure.add_subplot())
    return figure


def png_of(figure: Figure) -> bytes:
    """Laying it out and painting it take most of a picture's time."""
    with style.context("default"):
        figure.savefig(content := io.BytesIO(), format="png", dpi=200, bbox_inches="tight")
    return content.getvalue()


def start_painter() -> Callable[[bytes], bytes]:
    """For a helper. A warning ends it, so that the picture is painted again where the user sees that."""
    png_of(new_figure(lambda ax: ax.imshow([[0]])))  # which loads the fonts and the encoder
    warnings.simplefilter("error")
    return lambda pickled: png_of(pickle.loads(pickled))

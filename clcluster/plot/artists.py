"""Our own classes within a figure. A helper process imports this to unpickle one, so it needs only matplotlib."""

from collections.abc import Mapping, Sequence

from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import Locator

from clcluster.core.types import Floats

SMALL = 8
"""The size in points of names, tags and notes."""
_LINE = 1.15 * SMALL / 72  # inches


class PictureFigure(Figure):
    """A figure for one picture, which sets its size. It needs neither pyplot nor a display."""

    def __init__(self) -> None:
        super().__init__(layout="compressed")


class SpacedLocator(Locator):
    """Keeps as many of some ascending ticks as have room for a line of text, at the size that the axes are drawn."""

    def __init__(self, ax: Axes, side: int, places: Sequence[float]) -> None:
        self.ax, self.side, self.places = ax, side, places

    def __call__(self) -> Sequence[float]:
        low, high = sorted(self.ax.viewLim.get_points()[:, self.side])
        inches = self.ax.bbox.size[self.side] / self.ax.figure.dpi
        gap, kept = _LINE * (high - low) / max(inches, _LINE), list[float]()
        for place in self.places:
            if low <= place <= high and (not kept or place - kept[-1] >= gap):
                kept.append(place)
        return kept


def name_at(names: Mapping[float, str], place: float, _: int | None) -> str:
    return names.get(place, "")


def as_percentage(share: float, _: int | None) -> str:
    return f"{100 * share:g}%"


class Heading(Text):
    """A plane's title, which shrinks with the axes: its type is never higher than `largest` steps of the lattice."""

    def __init__(self, place: Floats, text: str, fonts: list[str], largest: float) -> None:
        super().__init__(place[0], place[1], text, ha="center", va="bottom", fontfamily=fonts, in_layout=False)
        self.largest = largest

    def draw(self, renderer: RendererBase) -> None:
        assert self.axes is not None
        (left, _), (right, _) = self.axes.transData.transform([(0, 0), (self.largest, 0)])
        self.set_fontsize(min(SMALL, abs(right - left) * 72 / self.axes.figure.dpi))
        super().draw(renderer)

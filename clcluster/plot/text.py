"""Names from the caller's data, as text that matplotlib draws as it stands."""

import re
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple, Self

import matplotlib
from matplotlib import font_manager
from matplotlib.ft2font import FT2Font

from clcluster.core.errors import warn


class Lettering(NamedTuple):
    texts: list[str]
    fonts: list[str]
    """The families that together have every letter."""

    @classmethod
    def of(cls, names: Iterable[str], longest: int = 32) -> Self:
        texts = [_shortened(re.sub(r"[\s\x00-\x1f\x7f-\x9f]+", " ", name).strip(), longest) for name in names]
        fonts, missing = _fonts_for({letter for text in texts for letter in text if not letter.isascii()})
        if missing:
            warn("No installed font has all the letters of the names, so the picture gives some as code points.")
            spellings = {ord(letter): letter.encode("unicode_escape").decode() for letter in missing}
            texts = [_shortened(text.translate(spellings), longest) for text in texts]
        if matplotlib.rcParams["text.parse_math"]:
            texts = [text.replace("$", r"\$") for text in texts]
        return cls(texts, fonts)

    @property
    def inches(self) -> float:
        """About the length of the longest, in small type."""
        return 0.075 * max(map(len, self.texts))


def _shortened(name: str, longest: int) -> str:
    """Without its middle: names that are paths or serial numbers differ at the end."""
    return name if len(name) <= longest else f"{name[: longest // 2 - 1]}…{name[-(longest // 2) :]}"


def _fonts_for(letters: set[str]) -> tuple[list[str], set[str]]:
    """The usual families and those that have what they lack; and the letters that none has."""
    fonts = list(matplotlib.rcParams["font.family"])
    upright = (font for font in font_manager.fontManager.ttflist if font.style == "normal" and font.weight == 400)
    # The last resort has a box for every letter.
    others = sorted({font.name for font in upright if "lastresort" not in font.name.replace(" ", "").lower()})
    for family in [*fonts, *others]:
        if not letters:
            break
        if covered := letters & _letters_of(font_manager.findfont(font_manager.FontProperties(family=[family]))):
            letters = letters - covered
            fonts += [family] * (family not in fonts)
    return fonts, letters


@cache
def _letters_of(path: str) -> frozenset[str]:
    return frozenset(map(chr, FT2Font(path).get_charmap()))

"""Cut a component's sufficient statistics into covariance tiles, each small enough for one work-item's registers.

Features are split into equal blocks. The tile of a block with itself is a "triangle", or for diagonal covariances only
a "diagonal"; either also holds the count and the block's linear sums. The products of two different blocks are one
"rectangle", or two of half the breadth. Each sum in a tile has a numbered slot.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from clcluster.runtime import Profile
from clcluster.runtime.profile import ceil_div, round_up


@dataclass(frozen=True)
class CovarianceTile:
    """A kind of tile. Its columns are `height` features, and for a rectangle `breadth` earlier ones."""

    shape: Literal["triangle", "diagonal", "rectangle"]
    n_features: int
    height: int
    breadth: int = 0

    @property
    def has_sums(self) -> bool:
        return self.shape != "rectangle"

    @property
    def n_columns(self) -> int:
        return self.height + self.breadth

    @cached_property
    def products(self) -> dict[int, tuple[int, int]]:
        """The two columns of each slot that holds a product. Slot 0 is the count, and linear sums follow it."""
        own = range(self.height)
        if self.shape == "rectangle":
            return dict(enumerate((i, self.height + j) for i in own for j in range(self.breadth)))
        pairs = [(i, j) for i in own for j in range(i + 1) if i == j or self.shape == "triangle"]
        return dict(enumerate(pairs, 1 + self.height))

    @cached_property
    def n_slots(self) -> int:
        return max(self.products) + 1

    @cached_property
    def features(self) -> NDArray[np.intp]:
        """(tiles, columns), as in covariance_tile.mako. The last block may run past the features."""
        starts, own = range(0, self.n_features, self.height), np.arange(self.height)
        if self.has_sums:
            return np.add.outer(starts, own)
        others = np.arange(self.breadth)
        return np.array([np.r_[a + own, b + others] for a in starts for b in range(0, a, self.breadth)])

    @property
    def count(self) -> int:
        return len(self.features)

    @property
    def size(self) -> int:
        return self.count * self.n_slots


@dataclass(frozen=True)
class TileLayout:
    """Every tile of a component, one kind after another, and where each statistic lies among their slots."""

    tiles: tuple[CovarianceTile, ...]
    sums: NDArray[np.uint32]
    products: NDArray[np.uint32]

    @property
    def size(self) -> int:
        return sum(tile.size for tile in self.tiles)


@lru_cache(maxsize=64)
def tile_layout(profile: Profile, itemsize: int, n_features: int, full: bool, tensor_cores: bool) -> TileLayout:
    if tensor_cores:
        n_blocks = ceil_div(n_features, 16)
        height = ceil_div(n_features, n_blocks)
        rectangles = [CovarianceTile("rectangle", n_features, height, height)] if n_blocks > 1 else []
        return _lay_out(CovarianceTile("triangle", n_features, height), *rectangles)
    # How many sums a work-item can hold, and the largest block whose triangle is within that.
    capacity = (640 if profile.many_registers else 256) // itemsize if profile.gpu else 256
    largest = min(16, int((2 * capacity) ** 0.5) - 1) if full else min(16 if profile.gpu else 32, capacity // 4)
    n_blocks = ceil_div(n_features, largest)
    height = ceil_div(n_features, n_blocks)
    if not full or n_blocks == 1:
        return _lay_out(CovarianceTile("triangle" if full else "diagonal", n_features, height))
    halved = height * height > capacity
    height = round_up(height, 2) if halved else height
    rectangle = CovarianceTile("rectangle", n_features, height, height // 2 if halved else height)
    return _lay_out(CovarianceTile("triangle", n_features, height), rectangle)


@lru_cache(maxsize=64)
def one_triangle(n_features: int) -> TileLayout:
    """For a kernel whose work-group holds all of a component's statistics."""
    return _lay_out(CovarianceTile("triangle", n_features, n_features))


def _lay_out(*tiles: CovarianceTile) -> TileLayout:
    first, n_features = tiles[0], tiles[0].n_features
    padded = first.features.size
    slots = first.n_slots * np.arange(first.count)[:, None] + 1 + np.arange(first.height)
    sums = slots.ravel()[:n_features].astype(np.uint32)
    if first.shape == "diagonal":
        return TileLayout(tiles, sums, sums + first.height)
    products, start = np.zeros((padded, padded), np.uint32), 0
    for tile in tiles:
        slots = start + tile.n_slots * np.arange(tile.count)[:, None] + np.array(list(tile.products))
        left, right = (tile.features[:, list(columns)] for columns in zip(*tile.products.values(), strict=True))
        products[left, right] = products[right, left] = slots
        start += tile.size
    return TileLayout(tiles, sums, products[:n_features, :n_features].copy())

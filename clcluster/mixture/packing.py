"""Lay a model out in the order in which the `expect` kernel reads it (see templates/distance.mako).

A pack holds one full component or several diagonal ones. Every part of it is padded to four reals.
    full:      constant; means; then for each block of features: biases, a rectangle of U with one row for
               each earlier feature, and a triangle with one row (mean, U[j, j:]) for each feature of its own
    diagonal:  the members' constants; then for each feature and member: mean, 1 / deviation, bias
    tensor:    constant; means; biases; the 8 x 8 blocks of U's triangle, each as templates/tensor.mako holds a b
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from clcluster.mixture.model import Model, diagonals
from clcluster.runtime import Profile
from clcluster.runtime.profile import ceil_div, round_up

# The constant of a component without weight: far below -FARTHEST / 2 of templates/mixture.mako.
_ABSENT = {4: -1e32, 8: -1e292}

# With fewer, splitting and padding cost more than tensor cores gain; with more, the rows outgrow the registers.
TENSOR_FEATURES = range(28, 57)


@dataclass(frozen=True)
class PackLayout:
    n_features: int
    full: bool
    members: int
    block: int
    """Whitened coordinates that a work-item holds at once."""
    tensor: bool = False

    @property
    def first_block(self) -> int:
        """The short block comes first, where it needs no rectangle."""
        return (self.n_features - 1) % self.block + 1

    @property
    def head(self) -> int:
        """The reals before the first block or feature. Only rectangles read the means here."""
        return 4 + round_up(self.n_features - self.block, 4) if self._has_rectangles else round_up(self.members, 4)

    @property
    def _has_rectangles(self) -> bool:
        return self.full and self.n_features > self.block

    @property
    def size(self) -> int:
        return len(self.order) if self.full else self.head + 3 * self.members * self.n_features

    @cached_property
    def order(self) -> NDArray[np.intp]:
        """For each real of a full pack, its place in (constant, means, biases, U row by row). Padding is 0."""
        n = self.n_features
        means, biases = 1 + np.arange(n), 1 + n + np.arange(n)
        factor = 1 + 2 * n + np.arange(n * n).reshape(n, n)
        if self.tensor:
            return _tensor_order(means, biases, factor)

        def padded(places: NDArray[np.intp]) -> NDArray[np.intp]:
            places = np.atleast_2d(places)
            return np.pad(places, [(0, 0), (0, -places.shape[1] % 4)]).ravel()

        parts = [np.zeros(4, np.intp), padded(means[: max(0, n - self.block)])]
        for last in range(self.first_block, n + 1, self.block):
            first = max(0, last - self.block)
            triangle = np.concatenate([np.r_[means[j], factor[j, j:last]] for j in range(first, last)])
            parts += [padded(biases[first:last]), padded(factor[:first, first:last]), padded(triangle)]
        return np.concatenate(parts)

    def pack(self, model: Model, dtype: np.dtype[np.floating]) -> NDArray[np.floating]:
        """(packs, size) reals."""
        n_components, n = model.means.shape
        rounded = model.means.astype(dtype)
        errors = rounded - model.means
        with np.errstate(divide="ignore"):
            constants = np.log(model.weights) + np.log(diagonals(model.factors)).sum(axis=1) - n / 2 * np.log(2 * np.pi)
        constants = np.maximum(constants, _ABSENT[dtype.itemsize])
        if self.full:
            values = np.empty((n_components, 1 + 2 * n + n * n), dtype)
            values[:, 0], values[:, 1 : 1 + n] = constants, rounded
            values[:, 1 + n : 1 + 2 * n] = (errors[:, None, :] @ model.factors)[:, 0]
            values[:, 1 + 2 * n :] = model.factors.reshape(-1, n * n)
            return values.take(self.order, axis=1)
        n_packs = ceil_div(n_components, self.members)
        heads = np.full(n_packs * self.members, _ABSENT[dtype.itemsize], dtype)
        heads[:n_components] = constants
        terms = np.zeros((n_packs * self.members, n, 3), dtype)
        for place, term in enumerate([rounded, model.factors, errors * model.factors]):
            terms[:n_components, :, place] = term
        bodies = terms.reshape(n_packs, self.members, n, 3).transpose(0, 2, 1, 3).reshape(n_packs, -1)
        return np.hstack([heads.reshape(n_packs, -1), bodies])


def _tensor_order(means: NDArray[np.intp], biases: NDArray[np.intp], factor: NDArray[np.intp]) -> NDArray[np.intp]:
    zero = factor[1, 0]  # below the diagonal
    means, biases, factor = (
        np.pad(part, (0, -len(part) % 8), constant_values=zero) for part in (means, biases, factor)
    )
    starts = range(0, len(means), 8)
    blocks = [factor[i : i + 8, j : j + 8].reshape(2, 4, 8).T for i in starts for j in starts if j >= i]
    parts = [np.zeros(4, np.intp), means.reshape(-1, 2, 4).transpose(0, 2, 1), biases, *blocks]
    return np.concatenate([part.ravel() for part in parts])


@lru_cache(maxsize=64)
def pack_layout(profile: Profile, itemsize: int, n_features: int, full: bool) -> PackLayout:
    """The largest blocks whose vectors fit the device's registers."""
    roomy = profile.many_registers
    if not full:
        return PackLayout(n_features, False, members=8 if roomy else 4, block=1)
    if profile.gpu and profile.tensor_cores and itemsize == 4 and n_features in TENSOR_FEATURES:
        return PackLayout(n_features, True, members=1, block=8, tensor=True)
    return PackLayout(n_features, True, members=1, block=16 if roomy else 4 if profile.gpu else 6)

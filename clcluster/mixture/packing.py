"""Lay a model out in the order in which the E-step's kernels read it (see kernels_cl/mixture/mahalanobis.mako).

A pack holds the parameters of one full component, or of several diagonal ones: its members. U is the precision factor,
and a bias corrects for the rounding of the mean. Each section is padded to four reals. The kinds of pack are:
    full:      constant; means; then for each block of features: biases, a rectangle of U with one row for
               each earlier feature, and a triangle with one row (mean, U[j, j:]) for each feature of its own
    diagonal:  the members' constants, and whether each is distant; then for each feature: the members'
               1 / deviation, their biases, and their means. A member that is not distant has its mean in its bias.
    plain:     constant; means; biases; U row by row, without padding. pack_fp16.cl and pack_centred.cl read this.
    tensor:    constant; means; biases; then for each block of features, the tiles of U that are not below the
               diagonal, row by row, each as the Terms of every lane (templates/tile/layout.mako)
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from clcluster.mixture.model import Model
from clcluster.runtime import Profile
from clcluster.runtime.fragments import Instruction
from clcluster.runtime.profile import round_up

PackKind = Literal["full", "diagonal", "plain", "tensor"]

# By the bytes of a real. The constant of a component without weight is far below any score, -MAX_DISTANCE / 2.
_ABSENT = {4: -1e32, 8: -1e292}
# Within so many deviations of the origin, the rounding of mean / deviation is no more than that of a row's distance.
_NEAR = {4: 32, 8: 1024}


@dataclass(frozen=True)
class PackLayout:
    itemsize: int
    n_features: int
    kind: PackKind
    members: int = 1
    block: int = 1
    """Whitened coordinates that a work-item holds at once."""
    unit: Instruction | None = None
    """What a tensor pack is laid out for."""

    @property
    def full(self) -> bool:
        return self.kind != "diagonal"

    @property
    def near(self) -> int:
        return _NEAR[self.itemsize]

    @property
    def first_block(self) -> int:
        """The short block comes first, where it needs no rectangle."""
        return (self.n_features - 1) % self.block + 1

    @property
    def head(self) -> int:
        """The reals before the first block or feature. Only rectangles read the means here."""
        return 4 + round_up(max(0, self.n_features - self.block), 4) if self.full else 2 * self.members

    @property
    def size(self) -> int:
        return len(self.order) if self.full else self.head + 3 * self.members * self.n_features

    @cached_property
    def order(self) -> NDArray[np.intp]:
        """For each real of a full pack, its index in (constant, means, biases, U row by row). Padding is 0."""
        n = self.n_features
        means, biases = 1 + np.arange(n), 1 + n + np.arange(n)
        factor = 1 + 2 * n + np.arange(n * n).reshape(n, n)
        if self.kind == "plain":
            return np.arange(1 + 2 * n + n * n)
        if self.unit:
            return _tensor_order(means, biases, factor, self.block, self.unit)

        def padded(indices: NDArray[np.intp]) -> NDArray[np.intp]:
            indices = np.atleast_2d(indices)
            return np.pad(indices, [(0, 0), (0, -indices.shape[1] % 4)]).ravel()

        sections = [np.zeros(4, np.intp), padded(means[: max(0, n - self.block)])]
        for last in range(self.first_block, n + 1, self.block):
            first = max(0, last - self.block)
            triangle = np.concatenate([np.r_[means[j], factor[j, j:last]] for j in range(first, last)])
            sections += [padded(biases[first:last]), padded(factor[:first, first:last]), padded(triangle)]
        return np.concatenate(sections)

    def pack(self, model: Model, dtype: np.dtype[np.floating]) -> NDArray[np.floating]:
        """(packs, size) reals."""
        n_components, n = model.means.shape
        rounded = model.means.astype(dtype)
        errors = rounded - model.means
        constants = np.maximum(model.log_constants, _ABSENT[dtype.itemsize])
        if self.full:
            values = np.empty((n_components, 1 + 2 * n + n * n), dtype)
            values[:, 0], values[:, 1 : 1 + n] = constants, rounded
            values[:, 1 + n : 1 + 2 * n] = (errors[:, None, :] @ model.factors)[:, 0]
            values[:, 1 + 2 * n :] = model.factors.reshape(-1, n * n)
            return values.take(self.order, axis=1)
        inverses = model.factors.astype(dtype)
        distant = (np.abs(model.means) * model.factors > self.near).any(axis=1, keepdims=True)
        subtracted = rounded * distant
        terms = np.zeros((round_up(n_components, self.members), 2 + 3 * n), dtype)
        terms[:, 0] = _ABSENT[self.itemsize]
        terms[:n_components, 0], terms[:n_components, 1:2] = constants, distant
        for offset, term in enumerate([inverses, (subtracted - model.means) * inverses, subtracted]):
            terms[:n_components, 2 + offset :: 3] = term
        return terms.reshape(-1, self.members, 2 + 3 * n).transpose(0, 2, 1).reshape(-1, self.size)


def _tensor_order(
    means: NDArray[np.intp], biases: NDArray[np.intp], factor: NDArray[np.intp], block: int, unit: Instruction
) -> NDArray[np.intp]:
    zero = factor[1, 0]  # below the diagonal
    means, biases, factor = (
        np.pad(section, (0, -len(section) % unit.columns), constant_values=zero) for section in (means, biases, factor)
    )
    n_tiles, panel = len(means) // unit.columns, block // unit.columns
    # Each product's first feature and first coordinate.
    f, j = np.mgrid[: len(means) : unit.depth, : len(means) : unit.columns]
    needed = f < j + unit.columns
    by_panel = np.argsort((j[needed] // unit.columns + -n_tiles % panel) // panel, kind="stable")
    f, j = f[needed][by_panel, None], j[needed][by_panel, None]
    terms = factor[f + unit.terms.indices(unit.depth_bits), j + unit.terms.indices(unit.column_bits)]
    return np.concatenate([np.zeros(4, np.intp), means, biases, terms.ravel()])


@lru_cache(maxsize=64)
def pack_layout(profile: Profile, itemsize: int, n_features: int, kind: PackKind) -> PackLayout:
    """The largest blocks whose vectors fit the device's registers."""
    if kind == "diagonal":
        return PackLayout(itemsize, n_features, kind, members=8 if profile.many_registers else 4)
    blocks = {"plain": 1, "tensor": 256 // itemsize, "full": 16 if profile.many_registers else 4 if profile.gpu else 6}
    unit = profile.instruction_for_reals(itemsize) if kind == "tensor" else None
    return PackLayout(itemsize, n_features, kind, block=blocks[kind], unit=unit)

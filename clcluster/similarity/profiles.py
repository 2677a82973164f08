"""Genes as unit vectors, whose dot products are their correlations, and what pairs with gaps need beside those."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyopencl as cl

from clcluster.core.choices import Correlation
from clcluster.runtime.profile import ceil_div
from clcluster.runtime.source import c_type
from clcluster.shards.lists import RowLists
from clcluster.similarity.panels import RESIDUE, GenePanels, GeneState

_FEWEST_SHARED = 4


def min_shared_samples(n_samples: int) -> int:
    """That a pair needs for a score: a quarter of all. Over fewer, chance would give some pairs the best scores."""
    return min(n_samples, max(_FEWEST_SHARED, ceil_div(n_samples, 4)))


@dataclass(eq=False)
class Profiles(GenePanels):
    """A panel has one row of `pitch` reals for each gene: see kernels_cl/similarity/standardise.cl."""

    measure: Correlation

    def __post_init__(self) -> None:
        self.n_samples, width = self.table.n_features, self.session.profile.vector_width(self.dtype)
        self.n_vectors = ceil_div(self.n_samples, width)
        self.pitch = self.n_vectors * width
        self._most_gaps: dict[range, int] = {}
        super().__post_init__()

    @property
    def launcher(self) -> RowLists:
        return RowLists(self.session, self.dtype, self.n_samples)

    @property
    def variant(self) -> dict[str, Any]:
        """The values of the kernels that include deviations.mako."""
        return {"measure": self.measure, "GeneState": GeneState}

    def centred(self, genes: range, role: str) -> tuple[cl.Buffer, ...]:
        """The genes' states, and then the buffers of `centred_parameters` in deviations.mako."""
        return self.cached("centred", genes, role, self._centre)

    def most_gaps(self, genes: range) -> int:
        """Of a gene that has scores, in a panel that has been loaded."""
        return self._most_gaps[genes]

    def _compute(self, name: str, genes: range) -> cl.Buffer:
        states, *centred = self._centre("centred", genes)
        profiles, shape = self.launcher.reals(name, len(genes) * self.pitch), (len(genes), self.n_samples)
        arguments = (*centred, states, *shape, self.n_vectors, profiles)
        self.launcher.run("similarity/standardise", len(genes), *arguments, **self.variant)
        return profiles

    def _centre(self, name: str, genes: range) -> tuple[cl.Buffer, ...]:
        session, launcher, n_values = self.session, self.launcher, len(genes) * self.pitch
        # A gene's differences from its middle can be small beside its values, so they are taken with all digits.
        values, wide, n_parts = self._load(genes, wide=self.table.values.dtype != np.float32)
        scratch, kept = [], []
        if self.measure != "pearson":
            value_bytes = wide.itemsize * (4 if n_parts > 1 else 1)
            scratch = [session.buffer("heaps", n_values * value_bytes), launcher.uints("heap order", n_values)]
        if self.measure == "bicor":
            kept = [launcher.reals(f"{name} sorted", n_values), launcher.uints(f"{name} places", n_values)]
        kept += [launcher.reals(f"{name} values", n_values), launcher.uints(f"{name} gaps", n_values)]
        n_gaps, states = launcher.uints(f"{name} counts", len(genes)), session.buffer(f"{name} states", len(genes))

        kernel = session.kernel("similarity/centre", wide, term=c_type(self.dtype), n_parts=n_parts, **self.variant)
        shape = (len(genes), self.n_samples, self.pitch, min_shared_samples(self.n_samples))
        groups = ceil_div(len(genes), kernel.group_size)
        kernel(session.queue, groups, values, *shape, RESIDUE, *scratch, *kept, n_gaps, states)
        self._states[genes.start : genes.stop] = session.read(states, len(genes), np.uint8)
        self._most_gaps[genes] = int(session.read(n_gaps, len(genes), np.uint32).max())
        return states, *kept, n_gaps

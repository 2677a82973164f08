"""SSSim's launches on one device: the genes' terms, and from those the scores of blocks of pairs."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyopencl as cl

from clcluster.runtime import Profile
from clcluster.runtime.profile import ceil_div, round_up
from clcluster.runtime.source import c_type
from clcluster.similarity.heuristics import SimilarityHeuristics
from clcluster.similarity.panels import RESIDUE, GenePanels, GeneState
from clcluster.similarity.scorer import BlockScorer, Pairs

# A step this many times smaller than a gene's largest counts as zero. Terms, and products of eight, stay finite.
_MAX_STEP_RATIO = 1e30


def _square_width(profile: Profile, dtype: np.dtype[np.floating]) -> int:
    """The genes in one vector of terms, and along each side of a work-item's square of pairs."""
    return max(4, profile.vector_width(dtype))


@dataclass(eq=False)
class Terms(GenePanels):
    """The slopes and bends that scores are made of: see kernels_cl/similarity/terms.cl."""

    by_rms: bool

    def _compute(self, name: str, genes: range) -> cl.Buffer:
        session, profile, n_steps = self.session, self.session.profile, self.table.n_features - 1
        # Steps are small differences of large values, so they are taken with all digits even for scores in single.
        values, wide, n_parts = self._load(genes, wide=True)
        tile = profile.tile_vectors * _square_width(profile, self.dtype)
        padded = round_up(len(genes), tile)  # the padding is constant genes
        terms = session.buffer(name, padded * 2 * n_steps * self.dtype.itemsize)
        states = session.buffer("gene states", padded)
        form = {"doubles": profile.fp64, "n_parts": n_parts, "term_tile": tile}
        kernel = session.kernel("similarity/terms", wide, term=c_type(self.dtype), GeneState=GeneState, **form)
        groups = ceil_div(padded, kernel.group_size)
        kernel(session.queue, groups, values, padded, n_steps, self.by_rms, _MAX_STEP_RATIO, RESIDUE, terms, states)
        self._states[genes.start : genes.stop] = session.read(states, len(genes), np.uint8)
        return terms


class SSSimScorer(BlockScorer[Terms]):
    def _launch(self, pairs: Pairs, block: tuple[Any, ...]) -> cl.Event:
        profile, limits = self.session.profile, SimilarityHeuristics.current()
        width = _square_width(profile, self.dtype)
        down, across = limits.squares_per_group_gpu if profile.gpu else limits.squares_per_group_cpu
        shape = {"width": width, "down": down, "across": across, "at_once": self._rows_at_once()}
        kernel = self.session.kernel("similarity/sssim", self.dtype, both_signs=self.rows.by_rms, **shape)
        groups = ceil_div(len(pairs.columns), across * width), ceil_div(len(pairs.rows), down * width)
        rows = self.rows.panel(pairs.rows, "rows"), len(pairs.rows)
        columns = self.columns.panel(pairs.columns, "columns"), len(pairs.columns)
        return kernel(self.session.queue, groups, *rows, *columns, self.rows.table.n_features - 1, *block)

    def _rows_at_once(self) -> int:
        """As many as leave their sums in registers."""
        rows = 4 if self.session.profile.many_registers else 2
        return max(1, rows // (1 + self.rows.by_rms) // (self.dtype.itemsize // 4))

"""Grows modules from a network's peaks, and keeps those that are more than chance."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.special import betaincinv

from clcluster.core.types import Doubles, Floats, Integers
from clcluster.modules.chance import chance_p_values
from clcluster.modules.eigengenes import UNASSIGNED, own_scores, principal_axes, weighted_sums
from clcluster.modules.heuristics import ModuleHeuristics
from clcluster.modules.peaks import climb
from clcluster.similarity.comparison import GeneComparison, check_file_genes, compare
from clcluster.similarity.edges import find_edges
from clcluster.similarity.measures import ScoreSettings
from clcluster.similarity.neighbors import find_neighbors
from clcluster.similarity.network import Network

FEWEST_GENES = 3
"""In a module: a hub, and two neighbours."""


@dataclass(frozen=True, eq=False)
class Modules:
    """Numbered by falling size."""

    labels: Integers
    """Each gene's module, or -1 for none."""
    memberships: Doubles
    """Each gene's correlation with its module's eigengene, or NaN."""
    eigengenes: Doubles
    """Modules x samples. Each is its genes' first principal component, with mean 0 and standard deviation 1."""
    p_values: Doubles
    """For each module, a bound on the chance that unrelated genes give one like it."""

    @property
    def sizes(self) -> Integers:
        return np.bincount(self.labels[self.labels != UNASSIGNED], minlength=len(self.eigengenes))

    def members(self, label: int) -> Integers:
        """The module's genes, by falling size of their membership. The first are its hubs."""
        return _members(self.labels, self.memberships, label)


def _members(labels: Integers, memberships: Doubles, label: int) -> Integers:
    genes = np.flatnonzero(labels == label)
    return genes[np.argsort(-np.abs(memberships[genes]), kind="stable")]


class _Candidates(NamedTuple):
    labels: Integers
    weights: Doubles
    """Each gene's correlation with its candidate's profile."""

    @property
    def sizes(self) -> Integers:
        return np.bincount(self.labels[self.labels != UNASSIGNED])

    @property
    def reliabilities(self) -> Doubles:
        """The share of each eigengene's variance that is not its genes' own noise: Armor's theta."""
        eigenvalues, sizes = np.bincount(self.labels + 1, np.nan_to_num(self.weights) ** 2)[1:].clip(1), self.sizes
        return np.asarray((sizes / (sizes - 1) * (1 - 1 / eigenvalues)).clip(_limits().least_reliability, 1))

    def relabelled(self, new_labels: Integers) -> Self:
        return self._replace(labels=np.append(new_labels, UNASSIGNED)[self.labels])

    def by_size(self, min_size: int) -> tuple[Self, Integers]:
        """Without the small ones, and numbered by falling size; and the label that each had before."""
        sizes = self.sizes
        kept = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes >= min_size)]
        new_labels = np.full(len(sizes), UNASSIGNED)
        new_labels[kept] = np.arange(len(kept))
        return self.relabelled(new_labels), kept


def find_modules(values: Floats, network: Network, settings: ScoreSettings, min_size: int, seed: int) -> Modules:
    """`settings` are the network's. SSSim has no sign and no eigengenes, so its modules grow by unsigned Pearson."""
    peaks = climb(network, settings.strength(network.scores), len(values), min(_limits().peak_neighbors, min_size - 1))
    settings = replace(settings, measure="pearson", signed=False) if settings.measure == "sssim" else settings
    with compare(check_file_genes(values), replace(settings, shows_progress=False)) as comparison:
        search = _Search(comparison, values, min_size)
        found = search.refine(search.start(peaks))
        return search.finish(found, seed)


def _limits() -> ModuleHeuristics:
    return ModuleHeuristics.current()


class _Search:
    def __init__(self, comparison: GeneComparison, values: Floats, min_size: int) -> None:
        self._comparison, self._values, self._min_size = comparison, values, min_size
        self._weakest = _weakest_membership(*values.shape)

    def start(self, peaks: Integers) -> _Candidates:
        """The genes that lead up to each peak."""
        found, tops = _Candidates(peaks, np.ones(len(peaks))).by_size(FEWEST_GENES)
        if not len(tops):
            return found
        found = found._replace(weights=own_scores(self._comparison, self._values[tops], found.labels))
        return found._replace(weights=own_scores(self._comparison, self._axes(found), found.labels))

    def refine(self, found: _Candidates) -> _Candidates:
        """As k-means does, with eigengenes for centres, except that weak members and small modules drop out."""
        for _ in range(_limits().max_rounds):
            if not len(found.sizes):
                break
            joined = self._join_alike(found, axes := self._axes(found))
            assigned = self._assign(axes if joined is found else self._axes(joined))
            n_changed = np.count_nonzero(assigned.labels != joined.labels)
            is_settled = joined is found and n_changed <= _limits().settled_share * len(found.labels)
            found, _ = assigned.by_size(self._min_size)
            if is_settled:
                break
        return found

    def finish(self, found: _Candidates, seed: int) -> Modules:
        """Drop the candidates that may be chance. Their genes may join the others."""
        n_genes, n_samples = self._values.shape
        p_values = np.empty(0)
        if len(found.sizes):
            members = [_members(*found, label) for label in range(len(found.sizes))]
            p_values = chance_p_values(self._comparison, self._values, members, self._min_size, seed)
        if not (is_real := p_values < _limits().significance).any():
            return Modules(
                np.full(n_genes, UNASSIGNED), np.full(n_genes, np.nan), np.empty((0, n_samples)), np.empty(0)
            )
        axes = self._axes(found)[is_real]
        # The real ones keep their genes, so that none falls below the least size.
        kept = found.relabelled(np.where(is_real, is_real.cumsum() - 1, UNASSIGNED))
        labels = np.where(kept.labels == UNASSIGNED, self._assign(axes).labels, kept.labels)
        (labels, _), order = kept._replace(labels=labels).by_size(self._min_size)
        axes, memberships = principal_axes(self._comparison, labels, axes[order])

        # Without signs, an eigengene could point either way. It follows most of its genes.
        signs = np.where(np.bincount(labels + 1, np.sign(np.nan_to_num(memberships)))[1:] < 0, -1, 1)
        eigengenes = axes * signs[:, None] * np.sqrt(n_samples - 1)
        return Modules(labels, memberships * signs[labels], eigengenes, p_values[is_real][order])

    def _axes(self, found: _Candidates) -> Doubles:
        """One step of power iteration towards the eigengenes."""
        return weighted_sums(self._comparison, found.labels, found.weights, len(found.sizes))

    def _assign(self, axes: Doubles) -> _Candidates:
        found = find_neighbors(self._comparison.against(axes), 1)
        scores, nearest = found[0][:, 0], found[1][:, 0]
        is_member = self._comparison.settings.strength(scores) >= self._weakest
        return _Candidates(np.where(is_member, nearest, UNASSIGNED), scores.astype(np.float64))

    def _join_alike(self, found: _Candidates, axes: Doubles) -> _Candidates:
        """Each, from the largest on, takes in the smaller ones that are like it. So no chain joins unlike ones."""
        # The eigengenes of a weak module's parts are noisy, and so correlate less than what they stand for.
        clarities, least = np.sqrt(found.reliabilities), _limits().same_module
        with compare(check_file_genes(axes), replace(self._comparison.settings, measure="pearson")) as among:
            alike = find_edges(among, least * clarities.min() ** 2)
        needed = least * np.repeat(clarities, np.diff(alike.indptr)) * clarities[alike.indices]
        alike.data[np.abs(alike.data) < needed] = 0
        alike.eliminate_zeros()
        if not alike.nnz:
            return found
        leaders, signs = np.arange(len(axes)), np.ones(len(axes))
        for leader in np.flatnonzero(np.diff(alike.indptr)):
            if leaders[leader] == leader:
                row = slice(alike.indptr[leader], alike.indptr[leader + 1])
                others = alike.indices[row]
                is_free = leaders[others] == others
                leaders[others[is_free]], signs[others[is_free]] = leader, np.sign(alike.data[row][is_free])
        return found._replace(weights=found.weights * signs[found.labels]).relabelled(leaders).by_size(1)[0]


def _weakest_membership(n_genes: int, n_samples: int) -> float:
    """Never so low that more than about one unrelated gene of the table would join a module."""
    limits = _limits()
    # For an unrelated gene with normal values, 1 - r^2 has a beta distribution.
    rare, one_in_all = np.sqrt(1 - betaincinv((n_samples - 2) / 2, 0.5, [limits.stray_chance, 1 / n_genes]))
    return float(max(limits.least_membership, one_in_all, min(rare, limits.plain_membership)))

"""The limits that decide what a module is, and how long it is refined."""

from dataclasses import dataclass

from clcluster.core.heuristics import Heuristics


@dataclass(frozen=True)
class ModuleHeuristics(Heuristics):
    peak_neighbors: int = 5  # a peak is denser than so many of its best neighbours
    same_module: float = 0.8  # the correlation from which two eigengenes' modules are joined
    least_reliability: float = 0.85  # of an eigengene: that correlation is not corrected for more noise than this
    least_membership: float = 0.3
    stray_chance: float = 1e-4  # that an unrelated gene passes for a member
    plain_membership: float = 0.8  # with few samples, that chance would ask for more than real members have
    max_rounds: int = 10
    settled_share: float = 0.002  # of the genes: if no more change their module in a round, it is the last
    max_power_iterations: int = 30
    power_tolerance: float = 1e-4  # of the change in a unit vector

    significance: float = 1e-3  # that a table of unrelated genes gives any module
    copies: tuple[int, ...] = (30, 300, 3000, 30_000)  # of a hub: the next, if the module is too small for the last
    most_pairs: int = 1 << 28  # of the further copies with the genes, unless the genes themselves have more
    n_hubs: int = 8  # of a module, that are tried
    # Where one failed sample makes all the likeness, a flipped copy has as many neighbours as its hub, of one sign.
    flipped_margin: float = 1.5
    n_levels: int = 8  # the numbers of a hub's neighbours that are tested
    max_copied_values: int = 1 << 24  # at a time

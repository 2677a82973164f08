"""The sizes at which a picture is drawn in a cheaper way."""

from dataclasses import dataclass

from clcluster.core.heuristics import Heuristics


@dataclass(frozen=True)
class PlotHeuristics(Heuristics):
    max_dots: int = 5000
    """More rows are drawn as a density, since dots would cover each other."""
    max_embedded_dots: int = 50_000
    """The same for an embedding, which spreads its rows evenly over a larger picture."""
    max_hexagons: int = 40_000
    """More units are too small to tell from rectangles, which are drawn far sooner."""
    max_genes: int = 1000
    """Of more genes, this many are chosen for the heat map of scores."""
    max_linked_clusters: int = 2000
    """More clusters are not ordered by a tree, which needs the distance of every pair."""
    max_optimal_leaves: int = 300
    """A tree with more leaves is not put in its optimal order, which takes cubic time."""

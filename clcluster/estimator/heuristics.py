"""The size at which metaclusters are found from a sample of the centres."""

from dataclasses import dataclass

from clcluster.core.heuristics import Heuristics


@dataclass(frozen=True)
class MetaclusterHeuristics(Heuristics):
    max_linked_centres: int = 4096  # linkage holds every pair's distance

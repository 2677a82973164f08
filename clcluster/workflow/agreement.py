"""How well clusters agree with known labels."""

from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import scipy
from numpy.typing import NDArray
from scipy.sparse import csr_array

from clcluster.core.types import Integers
from clcluster.io.results import table_of
from clcluster.workflow.truth import are_labels


class PopulationMatch(NamedTuple):
    """A known population, and the cluster that is matched with it: -1 if none is left for it."""

    truth: str
    size: int
    label: int
    f1: float


@dataclass(frozen=True)
class Agreement:
    """How well a clustering agrees with known labels. The scores count only the rows that have one."""

    adjusted_rand_index: float
    """1 for full agreement, and about 0 by chance. Large populations weigh most in it."""
    normalized_mutual_information: float
    """From 0 to 1. Large populations weigh most in it too."""
    matches: list[PopulationMatch]
    """`(truth, size, label, f1)` for each known population, largest first, matched one to one to maximise F1."""
    n_rows: int
    """The number of rows that were scored."""
    ignored: list[str]
    """The known labels that name no population, such as "ungated"."""
    confusion: pa.Table = field(repr=False)
    """The number of rows with each pair of a label and a known label that occurs."""

    @property
    def mean_f1(self) -> float:
        """The mean F1 of the `matches`, in which every population counts alike, however rare."""
        return float(np.mean([match.f1 for match in self.matches]))

    @classmethod
    def of(cls, known: pa.DictionaryArray, labels: Integers) -> Self:
        from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

        names, classes = known.dictionary.to_pylist(), known.indices.to_numpy()
        pairs, sizes = np.unique(labels.astype(np.int64) * len(names) + classes, return_counts=True)
        of_cluster, of_class = np.divmod(pairs, len(names))
        truths = pa.DictionaryArray.from_arrays(of_class, known.dictionary)
        is_label = are_labels(names)
        scored, counted = is_label[classes], is_label[of_class]
        return cls(
            adjusted_rand_score(classes[scored], labels[scored]),
            normalized_mutual_info_score(classes[scored], labels[scored]),
            _matches(names, of_class[counted], of_cluster[counted], sizes[counted]),
            int(scored.sum()),
            [name for name, names_one in zip(names, is_label, strict=True) if not names_one],
            table_of([("label", of_cluster), ("truth", truths), ("size", sizes)]),
        )


def _matches(names: list[str], classes: Integers, labels: Integers, sizes: NDArray[np.intp]) -> list[PopulationMatch]:
    """`sizes` counts the rows of each pair of a class and a label. The label -1 is no cluster."""
    present, rows = np.unique(classes, return_inverse=True)
    clusters, columns = np.unique(labels, return_inverse=True)
    class_sizes, cluster_sizes = np.bincount(rows, sizes), np.bincount(columns, sizes)
    f1 = (labels >= 0) * 2 * sizes / (class_sizes[rows] + cluster_sizes[columns])

    # Each class may also take a stand-in of its own, whose F1 is 0. A cost of 0 would be no edge, so costs are 2 - F1.
    every = np.arange(len(present))
    places = (np.r_[rows, every].astype(np.int32), np.r_[columns, len(clusters) + every].astype(np.int32))
    costs = csr_array((2 - np.r_[f1, np.zeros(len(every))], places))
    _, taken = scipy.sparse.csgraph.min_weight_full_bipartite_matching(costs)
    scores, partners = 2 - costs[every, taken], np.r_[clusters, np.full(len(every), -1)][taken]
    return [
        PopulationMatch(names[present[row]], int(class_sizes[row]), int(partners[row]), float(scores[row]))
        for row in np.argsort(-class_sizes, kind="stable")
    ]

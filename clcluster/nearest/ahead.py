"""For a first fit that will search only later: have other processes build the kernels meanwhile."""

import numpy as np

from clcluster.nearest.search import NearestSearch
from clcluster.nearest.selfcheck import MAX_FEATURES, SearchCase, SumsCase, checked_centres
from clcluster.nearest.sums import LabelSums
from clcluster.runtime import Session
from clcluster.runtime.selfcheck import build_ahead


def build_search_ahead(
    session: Session, dtype: np.dtype[np.floating], n_features: int, n_centres: int, with_sums: bool
) -> None:
    """Those of a large Euclidean job. A smaller one takes fewer, and loses only the time of spare cores."""
    shape = dtype, min(n_features, MAX_FEATURES), checked_centres(n_centres)
    build_ahead(session, SearchCase(*shape, "euclidean", False, True, False, NearestSearch))
    if with_sums:
        build_ahead(session, SumsCase(*shape, "euclidean", False, False, NearestSearch, LabelSums))

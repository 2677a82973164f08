"""How large a model's training rows were, by which rows on another scale are recognised."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse

from clcluster.core.columns import is_frame, matrix_of
from clcluster.estimator.fitted import best_of
from clcluster.io.fcs.treatment import TRANSFORMED_LIMIT
from clcluster.io.table import finite_or_zero, sampled_rows

_FEWEST_ROWS = 10  # fewer may all be outliers, and have no spread to speak of
_FAR_OFF = 10
_FAR_OFF_IN_CYTOMETRY = 3  # where the instrument or the transform bounds the values
_UNSTAINED = 30
_CENTRES = ("means_", "codebook_", "cluster_centers_", "intercept_visible_")
_SAME_TRANSFORM = 0.05  # of the bright end. After arcsinh that is about a third more light
_OTHER_TRANSFORM = 1.3  # times the bright end, which would take about five times the light
_FEWEST_FOR_ENDS = 100
_FIRST_ROWS = 1000


class Scale(NamedTuple):
    """A row's size is its largest absolute value."""

    highs: NDArray[np.float64]
    """Each column's 99th percentile."""
    small: float
    """The 1st percentile of the rows' sizes."""
    typical: float
    """Their 75th percentile."""
    large: float
    """Their 99.9th percentile."""
    spread: float
    """The 75th percentile of the sizes, once each column's median is subtracted."""
    n_rows: int

    @classmethod
    def of(cls, values: Any) -> Self:
        """Judged from a sample of the rows. Values that are missing or infinite count as 0."""
        sample = np.asarray(values[sampled_rows(values)])
        columns = finite_or_zero(
            np.array(sample.T, np.float32 if sample.dtype == np.float32 else np.float64, order="C")
        )
        # NumPy sorts with vector instructions, several times as fast as it finds two quantiles.
        places = np.round(np.multiply([0.5, 0.99], len(sample) - 1)).astype(int)
        medians, highs = np.array([np.sort(column)[places] for column in columns], np.float64).T
        sizes = np.quantile(
            np.maximum(columns.max(axis=0), -columns.min(axis=0)), [0.01, 0.75, 0.999], method="nearest"
        )
        with np.errstate(over="ignore"):
            columns -= medians[:, None]
            spread = np.quantile(np.abs(columns, out=columns).max(axis=0), 0.75, method="nearest")
        small, typical, large = sizes.tolist()
        return cls(highs, small, typical, large, float(spread), len(values))

    def misfit(self, new: "Scale", cytometry: bool) -> str | None:
        """How new rows plainly are on another scale, or None.

        Rows that only lie far away are outliers, which a model may be asked to score. So their spread must be off too,
        except where cytometry values exceed what the training rows' instrument or transform can give.
        """
        factor, are_many = _FAR_OFF_IN_CYTOMETRY if cytometry else _FAR_OFF, new.n_rows >= _FEWEST_ROWS
        # After a transform, unstained cells are far smaller than stained ones.
        shrinking = _UNSTAINED if cytometry and self.large < TRANSFORMED_LIMIT else factor
        is_wider = are_many and new.spread > factor * self.spread
        is_narrower = are_many and factor * new.spread < self.spread
        most = max(factor * self.large, TRANSFORMED_LIMIT * cytometry)
        if new.typical > most > 0 and (cytometry or is_wider):
            return f"they reach {new.typical:.3g} and more, against at most about {self.large:.3g}"
        if shrinking * new.typical < self.small and is_narrower:
            return f"most stay within {new.typical:.3g} of 0, against at least about {self.small:.3g}"
        return None

    def other_bright_ends(self, new: "Scale") -> str | None:
        """How the markers of transformed values end elsewhere than these, or None.

        A sample may lack a marker. But another transform moves the ends of most markers, and that of the brightest.
        """
        if min(self.n_rows, new.n_rows) < _FEWEST_FOR_ENDS or len(self.highs) < 3 or not np.isfinite(self.spread):
            return None
        with np.errstate(all="ignore"):
            ratios = np.array([np.median(new.highs / self.highs), new.highs.max() / self.highs.max()])
        if (ratios > _OTHER_TRANSFORM).all() or (ratios < 1 / _OTHER_TRANSFORM).all():
            return f"its markers end at about {np.median(new.highs):.2g}, against {np.median(self.highs):.2g}"
        return None

    def matches(self, new: "Scale") -> bool:
        """Whether transformed values end where these do, as they would after the same transform."""
        return bool(np.median(np.abs(new.highs - self.highs)) <= _SAME_TRANSFORM * np.median(np.abs(self.highs)))


def scale_of_model(model: Any) -> Scale:
    """For a model that did not record the scale of its rows. Its centres tell only transformed values from linear."""
    fitted = best_of(model)
    centres = np.atleast_2d(next((getattr(fitted, name) for name in _CENTRES if hasattr(fitted, name)), 0.0))
    centres = centres + np.asarray(getattr(getattr(fitted, "visible_", None), "offset", 0.0))  # an RBM's
    size = float(np.abs(centres).max())
    large = size if size < TRANSFORMED_LIMIT else np.inf
    return Scale(centres.max(axis=0).astype(np.float64), size / 100, size, large, np.inf, len(centres))


def rows_to_judge(X: Any) -> NDArray[Any] | None:
    """X as a NumPy array of numbers, or the first rows of a sparse or a pyopencl one. None for anything else."""
    if issparse(X := matrix_of(X)) and X.ndim == 2:
        X = X.tocsr()[:_FIRST_ROWS].toarray()
    elif is_frame(X) or isinstance(X, list | tuple):
        try:
            X = np.asarray(X)
        except ValueError:  # rows of unequal length
            return None
    elif hasattr(X, "queue") and X.ndim == 2 and X.flags.c_contiguous:
        X = X[:_FIRST_ROWS].get()
    return X if isinstance(X, np.ndarray) and X.dtype.kind in "biuf" else None

"""The BernoulliRBM estimator."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning

from clcluster.core.choices import Precision
from clcluster.core.errors import warn
from clcluster.core.types import Floats
from clcluster.estimator.rollback import all_or_nothing
from clcluster.estimator.tables import fits_table, takes_table
from clcluster.rbm.base import BaseRBM, draw_seed, new_machine
from clcluster.rbm.course import Course, Run
from clcluster.rbm.machine import Layer
from clcluster.rbm.training import Rule
from clcluster.runtime import DeviceSelector


class BernoulliRBM(BaseRBM):
    """A machine of binary units, trained by persistent contrastive divergence on an OpenCL device.

    It takes the place of `sklearn.neural_network.BernoulliRBM`. `RBM` has other units, rules and methods.
    If training diverges, a `ConvergenceWarning` says so; if the weights overflow, it raises ValueError.

    Parameters
    ----------
    n_components : int, default=256
        The number of hidden units.
    learning_rate : float, default=0.1
    batch_size : int, default=10
        The rows of an update, and the number of chains. A GPU needs 100 or more to be busy.
    n_iter : int, default=10
        Epochs. With 0, the fit is its start.
    verbose : int, default=0
        If true, show a progress bar on standard error.
    random_state : int, RandomState or None, default=None
        A seed gives scikit-learn's first weights and flipped features, but not its samples.
    device : str, Device, list or None, default=None
        See `clcluster.context`. Training uses one device.
    precision : {"auto", "single", "double"}, default="auto"
        "auto" computes float64 input in double precision, and anything else in single.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
    intercept_visible_ : ndarray of shape (n_features,)
    intercept_hidden_ : ndarray of shape (n_components,)
    h_samples_ : ndarray of shape (batch_size, n_components)
        The chains' hidden values.
    history_ : ndarray
        After each epoch or `partial_fit`, the mean squared reconstruction error of up to 256 evenly spaced rows.
    random_state_ : RandomState or None
        Seeds the next `partial_fit` or `gibbs`. None stands for NumPy's global state.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only if X had column names.
    """

    def __init__(
        self,
        n_components: int = 256,
        *,
        learning_rate: float = 0.1,
        batch_size: int = 10,
        n_iter: int = 10,
        verbose: int = 0,
        random_state: int | np.random.RandomState | None = None,
        device: DeviceSelector = None,
        precision: Precision = "auto",
    ) -> None:
        self.n_components = n_components
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.n_iter = n_iter
        self.verbose = verbose
        self.random_state = random_state
        self.device = device
        self.precision = precision

    @all_or_nothing
    @fits_table
    def partial_fit(self, X: Any, y: object = None) -> Self:
        """Make one update, with all of X as the batch."""
        self._validate_params()
        return self._partial_fit(X)

    @takes_table("rows")
    def gibbs(self, v: Any) -> NDArray[np.bool_]:
        """Sample the hidden units from each row, and then the visible units from those."""
        return self._gibbs(v, 1).astype(bool)

    @takes_table("rows")
    def score_samples(self, X: Any) -> Floats:
        """An estimate of each row's log pseudo-likelihood, from flipping one random feature."""
        return self._pseudo_likelihood(self._rows(X))

    def _layers(self, n_visible: int, n_hidden: int) -> tuple[Layer, Layer]:
        return Layer("binary", n_visible), Layer("binary", n_hidden)

    def _rule(self) -> Rule:
        return Rule(persistent=True)

    def _shuffles(self) -> bool:
        return False

    def _learn(self, course: Course, rng: np.random.RandomState, resume: bool) -> tuple[Run, dict[str, Any]]:
        """scikit-learn returns a machine at any rate, as a search over rates expects, so only an overflow raises."""
        visible, hidden = self._layers(course.shards.table.n_features, self.n_components)
        machine = self._resumed() if resume else new_machine(visible, hidden, np.zeros(visible.n_units), rng)
        run = course.run(self._carried(machine, course.rule, resume), self.learning_rate, draw_seed(rng))
        if run.outcome.overflowed:
            raise ValueError(run.complaint())
        if run.outcome.diverged:
            warn(run.complaint(), ConvergenceWarning)
        return run, {}

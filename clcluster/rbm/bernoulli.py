"""The BernoulliRBM estimator."""

from collections.abc import Callable
from dataclasses import replace
from time import perf_counter
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning

from clcluster.core.choices import Precision
from clcluster.core.errors import warn
from clcluster.core.types import Floats
from clcluster.estimator.base import all_or_nothing
from clcluster.estimator.tables import fits_table, takes_table
from clcluster.rbm.base import BaseRBM, draw_seed, new_machine
from clcluster.rbm.contrastive_divergence import TrainingState, UpdateRule
from clcluster.rbm.epochs import TrainingLoop, TrainingRun
from clcluster.rbm.machine import Layer
from clcluster.runtime import DeviceSelector
from clcluster.shards import Shards


class BernoulliRBM(BaseRBM):
    """A restricted Boltzmann machine of binary units, trained by persistent contrastive divergence.

    It is a drop-in replacement for `sklearn.neural_network.BernoulliRBM`. `RBM` has more units and methods.
    If training diverges, a `ConvergenceWarning` says so; if the weights overflow, it raises ValueError.

    Parameters
    ----------
    n_components : int, default=256
        The number of hidden units.
    learning_rate : float, default=0.1
        The size of each update.
    batch_size : int, default=10
        The rows of an update, and the number of chains. A GPU needs 100 or more to be busy.
    n_iter : int, default=10
        The number of epochs. With 0, the machine is only initialised.
    verbose : int, default=0
        If true, `fit` prints the rows' mean pseudo-likelihood after each epoch, and the epoch's time.
    random_state : int, RandomState or None, default=None
        A seed gives scikit-learn's first weights and flipped features, but not its samples.
    device : str, Device, list or None, default=None
        See `clcluster.context`. Training uses one device.
    precision : {"auto", "single", "double"}, default="auto"
        "auto" computes float64 input in double precision where that is fast, and anything else in single.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        The weights.
    intercept_visible_ : ndarray of shape (n_features,)
        The visible biases.
    intercept_hidden_ : ndarray of shape (n_components,)
        The hidden biases.
    h_samples_ : ndarray of shape (batch_size, n_components)
        The chains' hidden values.
    history_ : ndarray
        After each epoch or `partial_fit`, the mean squared reconstruction error of up to 256 evenly spaced rows.
    random_state_ : RandomState or None
        Seeds the next `partial_fit` or `gibbs`. None stands for NumPy's global state.
    n_features_in_ : int
        The number of visible units.
    feature_names_in_ : ndarray of str
        The names of the columns, if X had any.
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
        return self._pseudo_likelihood(self._check_rows(X))

    def _layers(self, n_visible: int, n_hidden: int) -> tuple[Layer, Layer]:
        return Layer("binary", n_visible), Layer("binary", n_hidden)

    def _update_rule(self) -> UpdateRule:
        return UpdateRule(persistent=True)

    def _fit_machine(self, loop: TrainingLoop, rng: np.random.RandomState, resume: bool) -> TrainingRun:
        """scikit-learn returns a machine at any rate, as a search over rates expects, so only an overflow raises."""
        visible, hidden = self._layers(loop.shards.table.n_features, self.n_components)
        machine = self._resumed_machine() if resume else new_machine(visible, hidden, np.zeros(visible.n_units), rng)
        loop = replace(loop, log=self._logger(loop.shards)) if loop.schedule.verbose else loop
        run = loop.run(self._start_state(machine, loop.rule, resume), self.learning_rate, draw_seed(rng))
        if run.overflowed:
            raise ValueError(run.divergence_message())
        if run.diverged:
            warn(run.divergence_message(), ConvergenceWarning)
        return run

    def _logger(self, shards: Shards) -> Callable[[int, TrainingState], None]:
        """It prints scikit-learn's lines."""
        began = perf_counter()

        def log(epoch: int, state: TrainingState) -> None:
            nonlocal began
            seconds = perf_counter() - began
            self._publish(state, shards.dtype)
            figures = f"pseudo-likelihood = {self._pseudo_likelihood(shards.table).mean():.2f}, time = {seconds:.2f}s"
            print(f"[{type(self).__name__}] Iteration {epoch}, {figures}")
            began = perf_counter()

        return log

"""The RBM estimator."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields, replace
from numbers import Integral, Real
from typing import Any, ClassVar, Literal, Self, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.utils import check_random_state, check_scalar
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted

from clcluster.core.choices import Precision
from clcluster.core.errors import warn
from clcluster.core.memory import new_result, require_memory
from clcluster.core.types import Floats
from clcluster.core.validation import naming
from clcluster.estimator.base import all_or_nothing
from clcluster.estimator.tables import fits_table, takes_table
from clcluster.rbm import inference
from clcluster.rbm.base import BaseRBM, draw_seed, new_machine
from clcluster.rbm.contrastive_divergence import Penalty, Sparsity, UpdateRule
from clcluster.rbm.epochs import TrainingLoop, TrainingRun
from clcluster.rbm.machine import Layer, Machine
from clcluster.rbm.partition import LogPartition, log_partition
from clcluster.rbm.visible import FROM_DATA, SURVEY, RunningMoments, first_layer, follow_batch
from clcluster.runtime import DeviceSelector, Session, open_sessions
from clcluster.runtime.arrays import on_host
from clcluster.shards import CheckedTable, Survey, check_table, choose_frame, plain_frame
from clcluster.shards.dask.lazy import lazy_on_dask
from clcluster.shards.magnitudes import check_magnitude
from clcluster.shards.moments import column_counts
from clcluster.shards.origin import Frame, is_wider
from clcluster.shards.table import check_numbers
from clcluster.units import Unit

ErrorAxis = Literal["row", "column"]


class RBM(BaseRBM):
    """A restricted Boltzmann machine, trained by contrastive divergence on an OpenCL device.

    The training rows may have missing entries, as NaN. They are left out of the gradient.

    Parameters
    ----------
    n_components : int, default=256
        The number of hidden units.
    visible : str or Unit, default="auto"
        "auto" is "binary" if all values lie from 0 to 1, and otherwise "standardized": Gaussian units with each
        column's own mean and deviation. Or any type that `hidden` takes.
    hidden : str or Unit, default="binary"
        "binary", "linear", "gaussian", "rectified", "softplus", "izhikevich", or an object from `clcluster.units`.
    learning_rate : float or "auto", default="auto"
        "auto" is 0.1 if both layers lie from 0 to 1. Otherwise it is 0.01 or, if less, 1 / the units of the larger
        layer; and five times that if the visible layer lies from 0 to 1. With missing entries it is higher, and falls
        in the later epochs. If training diverges, it begins again at a quarter of the rate. At a rate that is given,
        it raises ValueError instead.
    batch_size : int, default=32
        The rows of an update, and the number of persistent chains. An epoch's last batch may be short.
    n_iter : int, default=10
        The number of epochs. With 0, the machine is only initialised.
    cd_steps : int, default=1
        The Gibbs steps of each update: the k of CD-k.
    persistent : bool, default=False
        Persistent contrastive divergence: keep the Gibbs chains between updates, and do not restart them at the data.
    momentum : float, default=0
        The share of the weights' last change that is added to the next. Biases have none.
    decay : float, default=0
        The strength of the penalty on the weights.
    penalty : {"l2", "l1", "gradient"}, default="l2"
        The term that, times `decay`, is subtracted from the mean gradient: the weight, the weight's sign, or the
        gradient's sign divided by the batch size.
    sparsity_target : float, default=0
        The mean activation that hidden units are pushed towards. With 0, they are not.
    sparsity_cost : float, default=0
        The push is this times (target - the running mean of the unit's activation).
    sparsity_decay : float, default=0.9
        The share of the running mean that each update keeps.
    sparsity : {"gradient", "input"}, default="gradient"
        Whether the push is added to the gradient or, during training, to the hidden input, where it barely acts.
    shuffle : bool, default=True
        Take the rows in a new random order in each epoch.
    random_state : int, RandomState or None, default=None
        Seeds the first weights, the shuffling and the samples.
    verbose : int, default=0
        If true, show a progress bar on standard error.
    device : str, Device, list or None, default=None
        See `clcluster.context`. Training uses one device.
    precision : {"auto", "single", "double"}, default="auto"
        "auto" computes float64 input in double precision where that is fast or needed, and anything else in single.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        The weights.
    intercept_visible_ : ndarray of shape (n_features,)
        The visible biases.
    intercept_hidden_ : ndarray of shape (n_components,)
        The hidden biases.
    visible_ : Unit
        The visible units that were used. Standardized ones are `Gaussian(deviations, offset=means)`.
    observed_share_ : float
        The share of the training rows' entries that were not missing.
    learning_rate_ : float
        The rate that was used.
    history_ : ndarray
        After each epoch or `partial_fit`, the mean squared reconstruction error of up to 256 evenly spaced rows.
        Gaussian units count in sigmas.
    h_samples_ : ndarray of shape (batch_size, n_components)
        The chains' hidden values. Only if `persistent`.
    velocity_ : ndarray of shape (n_components, n_features)
        The weights' last change. Only with momentum.
    mean_activity_ : ndarray of shape (n_components,)
        The running mean. Only with a sparsity target.
    random_state_ : RandomState or None
        Seeds the next `partial_fit` or `gibbs`. None stands for NumPy's global state.
    n_features_in_ : int
        The number of visible units.
    feature_names_in_ : ndarray of str
        The names of the columns, if X had any.
    """

    _learns_gaps = True
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **BaseRBM._parameter_constraints,
        "visible": [str, Unit],
        "hidden": [str, Unit],
        "learning_rate": [Interval(Real, 0, None, closed="neither"), StrOptions({"auto"})],
        "cd_steps": [Interval(Integral, 1, None, closed="left")],
        "persistent": ["boolean"],
        "momentum": [Interval(Real, 0, 1, closed="left")],
        "decay": [Interval(Real, 0, None, closed="left")],
        "penalty": [StrOptions(set(get_args(Penalty)))],
        "sparsity_target": [Interval(Real, 0, None, closed="left")],
        "sparsity_cost": [Interval(Real, 0, None, closed="left")],
        "sparsity_decay": [Interval(Real, 0, 1, closed="left")],
        "sparsity": [StrOptions(set(get_args(Sparsity)))],
        "shuffle": ["boolean"],
    }

    def __init__(
        self,
        n_components: int = 256,
        visible: str | Unit = "auto",
        hidden: str | Unit = "binary",
        *,
        learning_rate: float | Literal["auto"] = "auto",
        batch_size: int = 32,
        n_iter: int = 10,
        cd_steps: int = 1,
        persistent: bool = False,
        momentum: float = 0.0,
        decay: float = 0.0,
        penalty: Penalty = "l2",
        sparsity_target: float = 0.0,
        sparsity_cost: float = 0.0,
        sparsity_decay: float = 0.9,
        sparsity: Sparsity = "gradient",
        shuffle: bool = True,
        random_state: int | np.random.RandomState | None = None,
        verbose: int = 0,
        device: DeviceSelector = None,
        precision: Precision = "auto",
    ) -> None:
        self.n_components = n_components
        self.visible = visible
        self.hidden = hidden
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.n_iter = n_iter
        self.cd_steps = cd_steps
        self.persistent = persistent
        self.momentum = momentum
        self.decay = decay
        self.penalty = penalty
        self.sparsity_target = sparsity_target
        self.sparsity_cost = sparsity_cost
        self.sparsity_decay = sparsity_decay
        self.sparsity = sparsity
        self.shuffle = shuffle
        self.random_state = random_state
        self.verbose = verbose
        self.device = device
        self.precision = precision

    @classmethod
    def from_weights(
        cls, components: ArrayLike, intercept_visible: ArrayLike, intercept_hidden: ArrayLike, **params: Any
    ) -> Self:
        """A fitted machine with copies of the given weights, to use or to train further.

        Parameters
        ----------
        components : array-like of shape (n_components, n_features)
            The weights.
        intercept_visible, intercept_hidden : array-like
            The biases, of shapes (n_features,) and (n_components,).
        **params
            Arguments of the constructor. `visible` is "binary" by default, since there are no rows to choose it from.
        """
        if (visible := params.setdefault("visible", "binary")) in FROM_DATA:
            raise ValueError(f"visible={visible!r} needs rows. Give the weights' own unit, such as a fit's visible_.")
        weights = check_numbers(components, "components", dtype=[np.float64, np.float32], copy=True)
        model = cls(params.pop("n_components", len(weights)), **params)
        model._validate_params()
        model.components_, model.n_features_in_, model.history_ = weights, weights.shape[1], np.empty(0)
        model.intercept_visible_ = _check_vector(intercept_visible, "intercept_visible").astype(weights.dtype)
        model.intercept_hidden_ = _check_vector(intercept_hidden, "intercept_hidden").astype(weights.dtype)
        model.visible_ = model._resumed_machine().visible.unit
        return model

    @all_or_nothing
    @fits_table
    def partial_fit(self, X: Any, y: object = None, uniforms: ArrayLike | None = None) -> Self:
        """Make one update, with all of X as the batch.

        `uniforms`, of shape (n_rows, n_components), replaces the generator in the first hidden sample, for comparing
        implementations: a binary unit is on if its number is no more than its activation.
        """
        self._validate_params()
        if uniforms is None:
            return self._partial_fit(X)
        source = Layer(self.hidden, self.n_components).code.source
        if self.persistent or "draw_normal" in source or "draw_" not in source:
            raise ValueError("uniforms needs persistent=False, and hidden units that are sampled from uniform numbers.")
        return self._partial_fit(X, check_numbers(uniforms, "uniforms", dtype=np.float64))

    def inverse_transform(self, X: Any) -> Floats:
        """The visible units' activations, given rows of hidden values."""
        check_is_fitted(self, "components_")
        table, (n_hidden, n_visible) = check_table(None, X, fitted=False), np.shape(self.components_)
        if table.n_features != n_hidden:
            raise ValueError(f"X has {table.n_features} columns, but the machine has {n_hidden} hidden units.")
        return self._fill(table, n_visible, inference.fill_visible, of_hidden=True)

    @takes_table("rows")
    @lazy_on_dask(width=lambda rbm: len(rbm.intercept_visible_))
    def reconstruct(self, X: Any, n_steps: int = 1, step_size: float = 1.0) -> Floats:
        """The rows as the machine reproduces them: `inverse_transform(transform(X))`.

        With other arguments, each of `n_steps` steps moves the rows a share `step_size` of the way to that.
        """
        table, steps = self._check_rows(X, self._knows_gaps), _damped_steps(n_steps, step_size)
        return self._check_visible(self._fill(table, table.n_features, inference.fill_reconstruction, steps))

    @takes_table("rows")
    def impute(
        self,
        X: Any,
        mask: ArrayLike | None = None,
        *,
        n_steps: int = 50,
        step_size: float = 0.5,
        start: ArrayLike | None = None,
        raise_only: bool = False,
    ) -> Floats:
        """A copy of X whose missing entries are filled in from the reconstruction of their row.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            NaN entries are missing, as are those that a masked array masks.
        mask : array-like of bool, default=None
            More entries to treat as missing, in the shape of X or of one row.
        n_steps : int, default=50
            How many times the entries move.
        step_size : float, default=0.5
            The share of the way to the reconstruction that each step moves them.
        start : float or array-like of shape (n_features,), default=None
            Their first values. By default, their unit's activation without any input; or 0, with `raise_only`.
        raise_only : bool, default=False
            Stop an entry for good at its first step that is not upwards.
        """
        table, steps = self._check_rows(X, allow_nan=True), _damped_steps(n_steps, step_size)
        require_memory(9 * table.values.size, "The copies of X that impute fills", "Take fewer rows at a time.")
        given = on_host(table.values)
        values: Floats = np.array(given, np.float32 if given.dtype.type is np.float32 else np.float64)
        if mask is not None:
            values[_check_mask(mask, values)] = np.nan
        widened = given.dtype.kind != "f" or given.dtype.itemsize < 8  # by the copy, which "auto" must not follow
        table = replace(table, values=values, from_file=table.from_file or widened)
        if start is None and raise_only:
            start = 0.0
        elif start is None:
            resting = CheckedTable(np.zeros((1, self._n_features_out), values.dtype), from_file=table.from_file)
            start = self._fill(resting, table.n_features, inference.fill_visible, of_hidden=True)[0]
        starts = _check_vector(start, "start")
        if starts.shape not in ((), (table.n_features,)) or not np.isfinite(starts).all():
            raise ValueError(f"start must be a finite number, or one for each of the {table.n_features} columns.")
        steps = replace(steps, starts=starts, raise_only=bool(raise_only))
        filled = np.empty_like(values, order="C")
        with self._open(table) as (shards, machine):
            check_magnitude("start", starts - machine.visible.offset, shards.dtype)
            shards.each(inference.fill_reconstruction, machine, steps, filled)
        np.copyto(values, self._check_visible(filled), where=np.isnan(values))
        return values

    @takes_table("rows")
    def gibbs(self, v: Any, n_steps: int = 1) -> Floats:
        """From each row, sample the hidden units and then the visible ones, `n_steps` times. Each call draws anew."""
        return self._gibbs(v, _check_count(n_steps, "n_steps"))

    def sample(self, n_samples: int = 1, n_steps: int = 1000) -> Floats:
        """Draw `n_samples` rows from the model, each the end of its own Gibbs chain of `n_steps` steps."""
        with self._open_alone() as (session, dtype, machine, seed):
            n_samples, n_steps = _check_count(n_samples, "n_samples"), _check_count(n_steps, "n_steps")
            out = new_result((n_samples, machine.visible.n_units), np.promote_types(dtype, machine.components.dtype))
            inference.fill_samples(session, dtype, machine, n_steps, seed, out)
        return self._check_visible(out)

    @takes_table("rows")
    @lazy_on_dask()
    def free_energy(self, X: Any) -> Floats:
        """Minus the log of each row's probability, up to a constant of the machine."""
        return self._free_energy(self._check_rows(X))

    @takes_table("rows")
    def score_samples(self, X: Any) -> Floats:
        """With binary visible units, an estimate of each row's log pseudo-likelihood. Otherwise, -`free_energy`."""
        table = self._check_rows(X)
        binary = Layer(self._visible_unit(), table.n_features).unit.name == "binary"
        return self._pseudo_likelihood(table) if binary else -self._free_energy(table)

    @takes_table("summary")
    def score(self, X: Any, y: object = None) -> float:
        """The mean log-likelihood of the rows: -`free_energy`, less `log_partition`, which has the uncertainty."""
        return -float(self._free_energy(self._check_rows(X)).mean(dtype=np.float64)) - self.log_partition().value

    def log_partition(self, n_steps: int | None = None, n_chains: int = 256) -> LogPartition:
        """The log of the sum, or integral, of exp(-`free_energy`) over all rows: its `value` and standard `error`.

        It is exact if a layer has at most 20 binary units, or both layers are Gaussian. Otherwise it is estimated by
        annealed importance sampling, which `random_state` seeds.

        Parameters
        ----------
        n_steps : int, default=None
            Anneal in this many steps, even if the exact value can be had. By default they are raised from 1,000 to
            at most 16,000, until the error is under 0.015, or under 0.0001 for each unit of the machine.
        n_chains : int, default=256
            How many chains anneal side by side.
        """
        n_steps = n_steps if n_steps is None else _check_count(n_steps, "n_steps")
        n_chains = int(check_scalar(n_chains, "n_chains", Integral, min_val=2))
        with self._open_alone() as (session, dtype, machine, seed):
            return log_partition(session, dtype, machine, n_steps, n_chains, seed)

    @takes_table("rows")
    def reconstruction_error(self, X: Any, by: ErrorAxis = "row", reconstruction: Any = None) -> Floats:
        """The mean absolute error of each "row" or "column" of `reconstruction`, by default `reconstruct(X)`."""
        if by not in get_args(ErrorAxis):
            raise ValueError(f"by must be 'row' or 'column', not {by!r}.")
        table, given = self._check_rows(X), None
        if reconstruction is not None:
            with naming("reconstruction"):
                given = check_table(None, reconstruction, fitted=False)
            given = replace(given, values=on_host(given.values))  # it may be in another context than X
            if given.values.shape != table.values.shape:
                raise ValueError(f"reconstruction has the shape {given.values.shape}, and X {table.values.shape}.")
        with self._open(table) as (shards, machine):
            if given is not None and is_wider(given.values.dtype, shards.dtype) and (frame := machine.visible.frame()):
                given = replace(given, frame=frame, origin=frame.origin)
            by_row = new_result((table.n_rows,), shards.result_dtype)
            totals = shards.sum(inference.sum_errors, machine, given, by_row)
        inference.check_finite(by_row)
        return by_row if by == "row" else (totals / table.n_rows).astype(by_row.dtype)

    def weight_norms(self) -> Floats:
        """The Euclidean length of each hidden unit's weights."""
        return np.asarray(np.linalg.norm(self._machine().components, axis=1))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = not self.persistent
        return tags

    @contextmanager
    def _open_alone(self) -> Iterator[tuple[Session, np.dtype[np.floating], Machine, int]]:
        """For work without any rows: a device, the type to compute in, the machine, and a seed."""
        self._validate_params()
        machine, seed = self._machine(), draw_seed(check_random_state(self.random_state))
        with open_sessions(self.device) as sessions:
            like = CheckedTable(machine.components)
            frame = machine.visible.frame() or plain_frame(like)
            _, dtype = choose_frame(like, self.precision, frame, sessions[:1], like.values.__getitem__)
            yield sessions[0], dtype, machine, seed

    def _layers(self, n_visible: int, n_hidden: int) -> tuple[Layer, Layer]:
        return Layer(self._visible_unit(), n_visible), Layer(self.hidden, n_hidden)

    def _visible_unit(self) -> str | Unit:
        """The fitted machine's. If its weights were set by hand, no rows have chosen a unit."""
        if self.visible not in FROM_DATA:
            return self.visible
        return getattr(self, "visible_", "binary" if self.visible == "auto" else "gaussian")

    def _update_rule(self) -> UpdateRule:
        if self.sparsity_target and not self.sparsity_cost:
            warn("sparsity_target has no effect while sparsity_cost is 0. Try sparsity_cost=1.")
        settings = {field.name: getattr(self, field.name) for field in fields(UpdateRule)}
        settings["cd_steps"] = int(self.cd_steps)
        return UpdateRule(**settings)

    def _frame_to_fit(self, n_visible: int, resume: bool) -> Survey | Frame | None:
        return SURVEY if self.visible in FROM_DATA and not resume else Layer(self._visible_unit(), n_visible).frame()

    def _fit_machine(self, loop: TrainingLoop, rng: np.random.RandomState, resume: bool) -> TrainingRun:
        shards, moments = loop.shards, None
        if self.persistent and shards.has_missing:
            raise ValueError("X contains NaN, and a persistent chain stands for no row's gaps. Use persistent=False.")
        if not resume:
            visible, biases, moments = first_layer(self.visible, shards)
            machine = new_machine(visible, Layer(self.hidden, self.n_components), biases, rng)
        else:
            machine = self._resumed_machine()
            machine = replace(machine, visible=machine.visible.about(shards.table.origin))
            if self.visible in FROM_DATA and hasattr(self, "_moments"):
                machine, moments = follow_batch(machine, self._moments and RunningMoments(*self._moments), shards)
        share, n_earlier = float(column_counts(shards).mean()) / shards.table.n_rows, len(loop.history)
        self.observed_share_ = (n_earlier * machine.observed_share + share) / (n_earlier + 1)
        machine = replace(machine, observed_share=self.observed_share_)
        loop = replace(loop, standardised=moments is not None)
        start, seed, n_lowerings = self._start_state(machine, loop.rule, resume), draw_seed(rng), 0
        if isinstance(self.learning_rate, str):
            earlier = getattr(self, "_n_lowerings", 0) if resume else 0
            loop = replace(loop, fades=shards.has_missing)
            run, n_lowerings = loop.run_with_backoff(start, _automatic_rate(machine), earlier, seed)
        elif (run := loop.run(start, self.learning_rate, seed)).diverged:
            raise ValueError(run.divergence_message())
        self.visible_, self.learning_rate_, self._n_lowerings = machine.visible.unit, float(run.rate), n_lowerings
        self._moments: Any = moments and tuple(moments)  # a plain tuple, which a saved model can hold
        return run


def _automatic_rate(machine: Machine) -> float:
    visible, hidden = machine.visible.unit.bounded, machine.hidden.unit.bounded
    cautious = min(0.01, 1 / max(machine.components.shape))
    rate = 0.1 if visible and hidden else 5 * cautious if visible else cautious
    # Only the observed share of a batch adds to a weight's gradient, and the hidden units get less input too.
    # A lower power leaves a table of 1,000 rows, with 90% missing, near its first weights after ten epochs.
    return float(rate / max(machine.observed_share, 0.01) ** 1.6)


def _check_count(count: int, name: str) -> int:
    return int(check_scalar(count, name, Integral, min_val=1))


def _check_vector(given: Any, name: str) -> NDArray[np.float64]:
    """Its shape, and whether it is finite, are left to the caller."""
    options = {"dtype": np.float64, "ensure_2d": False, "ensure_all_finite": False, "ensure_min_samples": 0}
    return check_numbers(given, name, allow_nan=False, **options)


def _damped_steps(n_steps: int, step_size: float) -> inference.DampedSteps:
    if not isinstance(step_size, Real) or not 0 < float(step_size) <= 1:
        raise ValueError(f"step_size must be above 0 and at most 1, not {step_size!r}.")
    return inference.DampedSteps(_check_count(n_steps, "n_steps"), float(step_size))


def _check_mask(mask: Any, values: Floats) -> NDArray[np.bool_]:
    shape = values.shape
    chosen = np.asarray(mask.toarray() if sparse.issparse(mask) else on_host(mask))
    if chosen.shape not in (shape, shape[1:]) or not (chosen.dtype == bool or np.isin(chosen, (0, 1)).all()):
        raise ValueError(
            f"mask must hold true and false, in the shape of X, {shape}, or of one row. It is {chosen.shape}."
        )
    if np.ma.is_masked(mask) and (np.ma.getmaskarray(mask) & ~np.isnan(values)).any():
        raise ValueError("mask has masked entries of its own, where X has values. Fill them in.")
    return np.broadcast_to(chosen.astype(bool), shape)

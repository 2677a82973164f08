"""What RBM and BernoulliRBM share: the outline of a fit, and the methods of scikit-learn's class."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import replace
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval
from sklearn.utils.validation import check_is_fitted

from clcluster.core.columns import matrix_of
from clcluster.core.memory import require_memory
from clcluster.core.types import Floats
from clcluster.estimator.base import DeviceEstimator, all_or_nothing
from clcluster.estimator.fitted import check_features, row_values
from clcluster.estimator.tables import fits_table, takes_table
from clcluster.rbm import inference
from clcluster.rbm.contrastive_divergence import Schedule, TrainingState, UpdateRule
from clcluster.rbm.epochs import TrainingLoop, TrainingRun, check_training
from clcluster.rbm.machine import Layer, Machine
from clcluster.runtime.arrays import on_host
from clcluster.shards import CheckedTable, Shards, Survey, check_table, open_shards, plain_frame, record_features
from clcluster.shards.dask.lazy import lazy_on_dask
from clcluster.shards.origin import Frame

_STATE_ATTRIBUTES = ("h_samples_", "velocity_", "mean_activity_")


class BaseRBM(ClassNamePrefixFeaturesOutMixin, TransformerMixin, DeviceEstimator, ABC):  # type: ignore[misc]
    n_components: int
    batch_size: int
    n_iter: int
    shuffle: bool = False
    verbose: int
    random_state: int | np.random.RandomState | None
    _learns_gaps: ClassVar[bool] = False
    """Whether the training rows may have missing entries."""

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **DeviceEstimator._parameter_constraints,
        "n_components": [Interval(Integral, 1, None, closed="left")],
        "learning_rate": [Interval(Real, 0, None, closed="neither")],
        "batch_size": [Interval(Integral, 1, None, closed="left")],
        "n_iter": [Interval(Integral, 0, None, closed="left")],
    }

    @abstractmethod
    def _layers(self, n_visible: int, n_hidden: int) -> tuple[Layer, Layer]: ...

    @abstractmethod
    def _update_rule(self) -> UpdateRule: ...

    def _frame_to_fit(self, n_visible: int, resume: bool) -> Survey | Frame | None:
        """How the rows of a fit are loaded: see `open_shards`."""
        return None

    @abstractmethod
    def _fit_machine(self, loop: TrainingLoop, rng: np.random.RandomState, resume: bool) -> TrainingRun:
        """Make or resume a machine, and train it. Returns the run to keep."""

    @all_or_nothing
    @fits_table
    def fit(self, X: Any, y: object = None) -> Self:
        """Train a new machine for `n_iter` epochs on X, (n_rows, n_features), which may be sparse."""
        self._validate_params()
        schedule = Schedule(int(self.batch_size), int(self.n_iter), self.shuffle, bool(self.verbose))
        return self._train(X, check_table(self, X, fitted=False, allow_nan=self._learns_gaps), schedule, resume=False)

    fit_transform = all_or_nothing(TransformerMixin.fit_transform)

    @takes_table("rows")
    @lazy_on_dask(width=lambda rbm: rbm._n_features_out)
    def transform(self, X: Any) -> Floats:
        """The features of each row: the hidden units' activations, (n_rows, n_components)."""
        return self._fill(self._check_rows(X, self._knows_gaps), self._n_features_out, inference.fill_hidden)

    def _partial_fit(self, X: Any, uniforms: Floats | None = None) -> Self:
        resume = hasattr(self, "components_")
        table = check_table(self, X, fitted=resume, allow_nan=self._learns_gaps)
        if uniforms is not None and uniforms.shape != (table.n_rows, self.n_components):
            raise ValueError(f"uniforms must have the shape {(table.n_rows, self.n_components)}, not {uniforms.shape}.")
        return self._train(X, table, Schedule(table.n_rows, uniforms=uniforms), resume)

    def _train(self, X: Any, table: CheckedTable, schedule: Schedule, resume: bool) -> Self:
        rule = self._update_rule()
        chains = getattr(self, "h_samples_", None) if resume else None
        n_chains = 0 if not rule.persistent else int(self.batch_size) if chains is None else len(chains)
        required = check_training(table, self.n_components, rule, schedule, n_chains)
        state = deepcopy(self.random_state_) if resume and hasattr(self, "random_state_") else self._new_random_state()
        earlier = self.history_ if resume and hasattr(self, "history_") else np.empty(0)
        frame = self._frame_to_fit(table.n_features, resume) or plain_frame(table)
        with open_shards(table, self.device, self.precision, one_device=True, required=required, frame=frame) as shards:
            loop = TrainingLoop(shards, schedule, rule, earlier)
            run = self._fit_machine(loop, check_random_state(state), resume)
        if not resume:
            record_features(self, X, table)
        self._publish(run.end, shards.result_dtype)
        self.history_: NDArray[np.float64] = np.concatenate([earlier, run.errors])
        self.random_state_: np.random.RandomState | None = state
        return self

    def _new_random_state(self) -> np.random.RandomState | None:
        """None stands for NumPy's global state, which the model must not hold: any other draw would change it."""
        return None if self.random_state is None else check_random_state(self.random_state)

    def _resumed_machine(self) -> Machine:
        if len(self.components_) != self.n_components:
            raise ValueError(
                f"The weights are for {len(self.components_)} hidden units, but n_components is {self.n_components}."
            )
        return self._machine()

    def _start_state(self, machine: Machine, rule: UpdateRule, resume: bool) -> TrainingState:
        """The weights, with the chains, velocity and activity that the rule needs: as last left, or else initial."""

        def restored(name: str, shape: tuple[int, ...], initial: Floats | float = 0.0) -> Floats:
            values = np.asarray(getattr(self, name)) if resume and hasattr(self, name) else np.full(shape, initial)
            free = int(name == "h_samples_")  # the chains keep their number, whatever batch_size becomes
            if values.shape[free:] != shape[free:] or not values.size:
                raise ValueError(f"{name} has the shape {values.shape}, where components_ calls for {shape}.")
            return values

        n_hidden = machine.hidden.n_units
        return TrainingState(
            machine,
            restored("h_samples_", (self.batch_size, n_hidden), machine.hidden.offset) if rule.persistent else None,
            restored("velocity_", machine.components.shape) if rule.momentum else None,
            restored("mean_activity_", (n_hidden,)) if rule.sparsity_target else None,
        )

    def _publish(self, state: TrainingState, dtype: np.dtype[np.floating]) -> None:
        machine = state.machine
        self.components_: Floats = machine.components.astype(dtype)
        self.intercept_visible_: Floats = machine.visible_biases.astype(dtype)
        self.intercept_hidden_: Floats = machine.hidden_biases.astype(dtype)
        for name, values in zip(_STATE_ATTRIBUTES, (state.chains, state.velocity, state.activity), strict=True):
            if values is not None:
                setattr(self, name, values.astype(dtype))
            elif hasattr(self, name):
                delattr(self, name)

    def _machine(self) -> Machine:
        """The machine of the fitted attributes, any of which a caller may have set by hand."""
        check_is_fitted(self, "components_")
        names = ("components_", "intercept_visible_", "intercept_hidden_")
        components, visible, hidden = arrays = [np.asarray(getattr(self, name)) for name in names]
        if components.ndim != 2 or not components.size or (*hidden.shape, *visible.shape) != components.shape:
            raise ValueError(
                "components_ must be (hidden x visible), with a bias for each unit, but its shape is "
                f"{components.shape}, with visible biases {visible.shape} and hidden biases {hidden.shape}."
            )
        for name, values in zip(names, arrays, strict=True):
            if not np.isfinite(values).all():
                raise ValueError(f"{name} contains NaN or infinity.")
        share = getattr(self, "observed_share_", 1.0)
        return Machine(*self._layers(len(visible), len(hidden)), components, visible, hidden, share)

    @property
    def _knows_gaps(self) -> bool:
        """Only a machine that was trained with missing entries has learnt what to make of their absence."""
        return getattr(self, "observed_share_", 1.0) < 1

    def _check_rows(self, X: Any, allow_nan: bool = False) -> CheckedTable:
        check_is_fitted(self, "components_")
        table = check_table(self, X, fitted=True, allow_nan=allow_nan)
        check_features(table, "components_", self.components_)
        return table

    @contextmanager
    def _open(self, table: CheckedTable, *, of_hidden: bool = False) -> Iterator[tuple[Shards, Machine]]:
        """The rows (of the visible layer, or the hidden one) on the devices, and the machine for their origin."""
        self._validate_params()
        machine, name = self._machine(), "hidden" if of_hidden else "visible"
        layer = getattr(machine, name)
        table, frame = replace(table, gain=machine.gain(layer)), layer.frame() or plain_frame(table)
        with open_shards(table, self.device, self.precision, one_pass=True, frame=frame) as shards:
            yield shards, replace(machine, **{name: layer.about(shards.table.origin)})

    def _fill(
        self, table: CheckedTable, n_columns: int, task: Callable[..., None], *arguments: Any, of_hidden: bool = False
    ) -> Floats:
        with self._open(table, of_hidden=of_hidden) as (shards, machine):
            return row_values(shards, task, machine, *arguments, width=n_columns)

    def _check_visible(self, rows: Floats) -> Floats:
        """Refuse visible values that have overflowed in several passes."""
        visible, _ = self._layers(rows.shape[1], self._n_features_out)
        return rows if visible.unit.bounded else inference.check_finite(rows)

    @all_or_nothing
    def _gibbs(self, v: Any, n_steps: int) -> Floats:
        """Takes one row as a vector too. Each call draws new numbers."""
        one_row = not hasattr(v := matrix_of(v), "nnz") and np.ndim(v) == 1
        table = self._check_rows(np.asanyarray(on_host(v))[None] if one_row else v)
        if not hasattr(self, "random_state_"):
            self.random_state_ = self._new_random_state()
        seed = draw_seed(check_random_state(self.random_state_))
        rows = self._check_visible(self._fill(table, table.n_features, inference.fill_gibbs, n_steps, seed))
        return rows[0] if one_row else rows

    def _free_energy(self, table: CheckedTable, flips: NDArray[np.uint32] | None = None) -> Floats:
        with self._open(table) as (shards, machine):
            machine.require_energy()
            return inference.check_finite(row_values(shards, inference.fill_free_energy, machine, flips))

    def _pseudo_likelihood(self, table: CheckedTable) -> Floats:
        require_memory(24 * table.n_rows, f"The scores of {table.n_rows:,} rows", "Take fewer rows at a time.")
        flips = check_random_state(self.random_state).randint(0, table.n_features, table.n_rows).astype(np.uint32)
        gain = self._free_energy(table) - self._free_energy(table, flips)
        with np.errstate(under="ignore"):
            return np.asarray(-table.n_features * np.logaddexp(0, gain))

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def new_machine(visible: Layer, hidden: Layer, visible_biases: Floats, rng: np.random.RandomState) -> Machine:
    components = rng.normal(0, 0.01, (hidden.n_units, visible.n_units))
    return Machine(visible, hidden, components, visible_biases, np.zeros(hidden.n_units))


def draw_seed(rng: np.random.RandomState) -> int:
    """A key for Philox, far enough from both ends to count up and down from it."""
    return int(rng.randint(1 << 61, 1 << 62, dtype=np.int64))

"""The log partition function, which turns free energies into likelihoods.

It is found exactly where that is cheap, and otherwise by annealed importance sampling (Neal 2001; Salakhutdinov and
Murray 2008): chains start in a machine without weights, and the weights are turned up step by step.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from clcluster.core.types import Doubles
from clcluster.rbm import inference
from clcluster.rbm.device import DeviceLayer, DeviceMachine, Launch
from clcluster.rbm.machine import Layer, Machine
from clcluster.runtime import SEGMENT, Session
from clcluster.units import Gaussian

_MAX_SUMMED_UNITS = 20
_STEPS = (1000, 4000, 16_000)
_TARGET_ERROR, _ERROR_PER_UNIT = 0.015, 1e-4
_PILOT_CHAINS, _PILOT_STEPS = 256, 100  # whose means set the biases of the machine that annealing starts in


class LogPartition(NamedTuple):
    value: float
    error: float
    """The standard error. It is 0 if the value is exact."""


def log_partition(
    session: Session, dtype: np.dtype[np.floating], machine: Machine, n_steps: int | None, n_chains: int, seed: int
) -> LogPartition:
    machine.require_energy()
    # The free energy counts Gaussian units in sigmas, and leaves out the constant of their integral.
    visible = machine.visible
    constant = float(np.log(np.sqrt(2 * np.pi) * visible.scale).sum()) if _is_gaussian(visible) else 0.0
    machine = _in_sigmas(machine)
    exact = _of_gaussians(machine) if _is_gaussian(visible) and _is_gaussian(machine.hidden) else None
    if exact is None and n_steps is None:
        exact = _summed(session, dtype, machine)
    if exact is not None and n_steps is None:
        return LogPartition(exact + constant, 0.0)

    if "softplus" in (visible.unit.name, machine.hidden.unit.name):
        raise ValueError(
            "Softplus units are sampled only roughly, so annealing cannot give this machine's likelihood. "
            "Use rectified units, or judge it by reconstruction_error."
        )
    samples = np.empty((_PILOT_CHAINS, visible.n_units), dtype)
    inference.fill_samples(session, dtype, machine, _PILOT_STEPS, seed, samples)
    bases = machine.visible.unit.bias_for(inference.check_finite(samples).mean(axis=0, dtype=np.float64))
    target = max(_TARGET_ERROR, _ERROR_PER_UNIT * sum(machine.components.shape))
    for count in [n_steps] if n_steps else _STEPS:
        seed += 1 << 40
        logs = inference.check_finite(_anneal(session, dtype, machine, bases, count, n_chains, seed))
        with np.errstate(under="ignore"):
            weights = np.exp(logs - logs.max())
            error = float(weights.std(ddof=1) / weights.mean()) / n_chains**0.5
        if error <= target:
            break
    return LogPartition(float(logs.max() + np.log(weights.mean())) + constant, error)


def _is_gaussian(layer: Layer) -> bool:
    return layer.unit.name in ("gaussian", "linear")


def _in_sigmas(machine: Machine) -> Machine:
    """The same machine, whose Gaussian units have sigma 1, no offset, and the noise that their energy implies."""
    visible, hidden = (Layer(Gaussian(), one.n_units) if _is_gaussian(one) else one for one in machine.layers)
    biases = machine.visible_biases / machine.visible.scale, machine.hidden_biases / machine.hidden.scale
    return Machine(visible, hidden, machine.components, *biases)


def _of_gaussians(machine: Machine) -> float:
    """Two Gaussian layers make the rows one Gaussian, whose precision is I - W'W."""
    weights, b, c = machine.components.astype(np.float64), machine.visible_biases, machine.hidden_biases
    _, gains, directions = np.linalg.svd(weights, full_matrices=False)
    if gains.max() >= 1:
        raise ValueError(
            f"Both layers are Gaussian, and the weights amplify by {gains.max():.3g}, which is not under 1. "
            "So this machine is no distribution, and has no likelihood. Judge it by reconstruction_error."
        )
    pull = b + c @ weights
    along = (directions @ pull) ** 2 @ (gains**2 / (1 - gains**2))
    return float(pull @ pull + along - b @ b - np.log1p(-(gains**2)).sum()) / 2


def _summed(session: Session, dtype: np.dtype[np.floating], machine: Machine) -> float | None:
    """The sum over all states of the smaller binary layer, if they are few enough."""
    turned = Machine(*machine.layers[::-1], machine.components.T, machine.hidden_biases, machine.visible_biases)
    options = [one for one in (machine, turned) if one.visible.unit.name == "binary"]
    options = [one for one in options if one is machine or one.hidden.unit.name != "softplus"]
    if not options or (chosen := min(options, key=lambda one: one.visible.n_units)).visible.n_units > _MAX_SUMMED_UNITS:
        return None
    energy, bits = inference.DeviceEnergy(session, dtype, chosen), np.arange(chosen.visible.n_units)
    energies, step = np.empty(1 << len(bits)), SEGMENT * inference.segments_per_pass(energy.model)
    for first in range(0, len(energies), step):
        out = energies[first : first + step]
        states = np.arange(first, first + len(out))[:, None] >> bits & 1
        energy.fill(energy.model.visible.write("states", states.astype(dtype)), out)
    with np.errstate(under="ignore"):
        return float(logsumexp(-inference.check_finite(energies)))


def _anneal(
    session: Session,
    dtype: np.dtype[np.floating],
    machine: Machine,
    bases: Doubles,
    n_steps: int,
    n_chains: int,
    seed: int,
) -> Doubles:
    """Each chain's log weight. The weights' mean is an unbiased estimate of the partition function."""
    linear = [Layer("linear", layer.n_units) for layer in machine.layers]  # these pass their inputs on unchanged
    model = DeviceMachine(session, dtype, replace(machine, visible=linear[0], hidden=linear[1]))
    most = min(n_chains, SEGMENT * inference.segments_per_pass(model))
    visible, hidden = model.visible.matrix("chains", most), model.hidden.matrix("chains", most)

    def tempering(chains: range, log_weights: object, is_hidden: bool) -> Launch:
        layer = DeviceLayer(session, dtype, machine.layers[is_hidden], f"annealed {is_hidden:d}")
        biases = machine.hidden_biases if is_hidden else machine.visible_biases
        ends = layer.write("bases", 0 * biases if is_hidden else bases), layer.write("biases", biases)
        kernel = session.kernel("rbm/anneal", dtype, unit_type=layer.layer.code, role=is_hidden)
        units = hidden if is_hidden else visible, layer.n_units, layer.pitch, *ends, layer.parameters, is_hidden
        arguments = *units, n_steps, seed + is_hidden, chains.start, log_weights
        return partial(kernel.repeat, session.queue, len(chains), arguments)

    logs = []
    for first in range(0, n_chains, most):
        chains = range(first, min(first + most, n_chains))
        log_weights = session.write("log weights", np.zeros((len(chains), 2), dtype))
        launches = [
            tempering(chains, log_weights, is_hidden=False),
            model.activation(model.hidden, visible, hidden, len(chains)).launch(),
            tempering(chains, log_weights, is_hidden=True),
            model.activation(model.visible, hidden, visible, len(chains)).launch(),
        ]
        for step in range(n_steps):
            for launch in launches:
                launch(step)
            session.throttle()
        logs.append(session.read(log_weights, (len(chains), 2), dtype).sum(axis=1, dtype=np.float64))
    return np.concatenate(logs)

"""Plain double-precision restricted Boltzmann machines, with the device's random numbers, to judge the kernels by."""

from itertools import product

import numpy as np
from scipy.special import expit, logsumexp

from clcluster import RBM
from clcluster.rbm.base import draw_seed


def philox(seed, counter):
    """Philox-4x32-10 of four arrays of 32-bit words."""
    c, key, low = [np.asarray(word, np.uint64) for word in counter], [seed & 0xFFFFFFFF, seed >> 32], 0xFFFFFFFF
    for _ in range(10):
        first, second = c[0] * 0xD2511F53, c[2] * 0xCD9E8D57
        c = [second >> 32 ^ c[1] ^ key[0], second & low, first >> 32 ^ c[3] ^ key[1], first & low]
        key = [key[0] + 0x9E3779B9 & low, key[1] + 0xBB67AE85 & low]
    return np.stack(c, axis=-1)


def uniforms(seed, shape, draw=1):
    """That draw of every unit in a pass."""
    rows, quads = np.meshgrid(np.arange(shape[0]), np.arange(-(-shape[1] // 4)), indexing="ij")
    bits = philox(seed, (rows, 0 * rows + (draw << 16), quads, 0 * rows))
    return (bits.reshape(shape[0], -1)[:, : shape[1]] + 0.5) / 2**32


def spiking(x, unit, state=None):
    """The rate and the state after one activation."""
    a, b, c, d, threshold, current, gain = (np.asarray(getattr(unit, name)) for name in unit.per_unit)
    (v, u), spikes = state or (c + 0 * x, b * c + 0 * x), 0
    for _ in range(2 * unit.duration):
        v = np.maximum(v + (0.04 * v**2 + 5 * v + 140 - u + current + gain * x) / 2, -100)
        fires = v >= threshold
        v = np.where(fires, c, v)
        u, spikes = u + a * (b * v - u) / 2 + d * fires, spikes + fires
    return np.minimum(spikes * 10 / unit.duration, 1), (v, u)


def random_machine(n_visible, n_hidden, spread=0.3, seed=0, **params):
    rng = np.random.default_rng(seed)
    weights = (rng.normal(0, spread, shape) for shape in ((n_hidden, n_visible), n_visible, n_hidden))
    return RBM.from_weights(*weights, **params)


def bits(n_rows, n_features, share=0.3, seed=1):
    return (np.random.default_rng(seed).random((n_rows, n_features)) < share).astype(np.float64)


def parameters(model):
    return np.concatenate([model.components_.ravel(), model.intercept_visible_, model.intercept_hidden_])


def plain_fit(model, X):
    """The parameters that fitting `model` should give, for binary units, an integer seed and no shuffling."""
    p, rng = model.get_params(), np.random.RandomState(model.random_state)
    W, b = rng.normal(0, 0.01, (model.n_components, X.shape[1])), np.zeros(model.n_components)
    mean = np.nanmean(X, 0, dtype=np.float64).clip(1e-3, 1 - 1e-3)
    a = np.log(mean / (1 - mean)) * isinstance(model, RBM)
    seed, rate, k, persistent = draw_seed(rng), model.learning_rate, p.get("cd_steps", 1), p.get("persistent", True)
    chains, velocity, activity = np.zeros((model.batch_size, len(b))), 0, 0

    def draw(chance):
        nonlocal seed
        seed += 1
        return 1.0 * (uniforms(seed - 1, chance.shape) <= chance)

    for first in list(range(0, len(X), model.batch_size)) * model.n_iter:
        v = X[first : first + model.batch_size].astype(np.float64)
        v, observed = np.nan_to_num(v), ~np.isnan(v)
        h = expit(v @ W.T + b)
        from_data = draw(h)
        chains = chains if persistent else from_data
        for gibbs_step in range(k):
            v_model = expit(chains @ W + a)
            drawn = draw(v_model)
            v_model = drawn if persistent or gibbs_step < k - 1 else v_model
            v_model = v_model if persistent else v_model * observed
            h_model = expit(v_model @ W.T + b)
            chains = draw(h_model)
        if p.get("sparsity_target"):
            activity = p["sparsity_decay"] * activity + (1 - p["sparsity_decay"]) * h.mean(0)
            h = h + p["sparsity_cost"] * (p["sparsity_target"] - activity)
        gradient = h.T @ v / len(v) - h_model.T @ v_model / len(v_model)
        penalty = {"l2": W, "l1": np.sign(W), "gradient": np.sign(gradient) / len(v)}[p.get("penalty", "l2")]
        velocity = p.get("momentum", 0) * velocity + rate * (gradient - p.get("decay", 0) * penalty)
        W, a, b = W + velocity, a + rate * (v.mean(0) - v_model.mean(0)), b + rate * (h.mean(0) - h_model.mean(0))
    return np.concatenate([W.ravel(), a, b])


def all_states(n_units, n_values=2):
    return np.array(list(product(range(n_values), repeat=n_units)), np.float64)


def binary_free_energy(model, V):
    inputs = V @ model.components_.T.astype(np.float64) + model.intercept_hidden_
    return -V @ model.intercept_visible_ - np.logaddexp(0, inputs).sum(1)


def binary_log_probabilities(model):
    """Of every visible state, in the order of `all_states`."""
    scores = -binary_free_energy(model, all_states(model.n_features_in_))
    return scores - logsumexp(scores)


def as_mixture(model, sigma):
    """Gaussian visible and binary hidden units are a mixture: the log-weight and the mean of each hidden state."""
    H, a = all_states(model.n_components), model.intercept_visible_ / sigma
    means = a + H @ model.components_.astype(np.float64)
    scores = H @ model.intercept_hidden_ + (means**2).sum(1) / 2
    return scores - logsumexp(scores), means * sigma

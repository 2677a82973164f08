"""Data for mixtures, and plain double-precision EM to judge the kernels by."""

import numpy as np
from scipy.special import logsumexp

COVARIANCE_TYPES = ["full", "tied", "diag", "spherical"]

# What a CPU is told to be, so that it runs the kernels of other devices.
BIG_GPU = {
    "kind": "gpu",
    "many_registers": True,
    "local_memory": 48 << 10,
    "compute_units": 4,
    "tensor_cores": "",
}
SMALL_GPU = BIG_GPU | {"many_registers": False, "local_memory": 16 << 10, "max_group_size": 64}


def blobs(n_rows, n_features, n_components, spread=2.0, seed=0):
    """Correlated Gaussians of about unit variance. Row k is from component k."""
    rng = np.random.default_rng(seed)
    centres = rng.normal(0, spread, (n_components, n_features))
    labels = np.r_[np.arange(n_components), rng.integers(n_components, size=n_rows - n_components)]
    noise = rng.normal(size=(n_rows, n_features))
    return centres[labels] + noise + 0.5 * np.roll(noise, 1, axis=1) * (-1) ** labels[:, None]


def start(X, n_components, covariance_type="full"):
    """Arguments that settle the whole start: the first rows as means, each as wide as the data."""
    precisions = 1 / X.var(axis=0, dtype=np.float64)
    if covariance_type in ("full", "tied"):
        precisions = np.diag(precisions)
    elif covariance_type == "spherical":
        precisions = precisions.min()
    if covariance_type != "tied":
        precisions = np.stack([precisions] * n_components)
    return {
        "n_components": n_components,
        "covariance_type": covariance_type,
        "weights_init": np.full(n_components, 1 / n_components),
        "means_init": X[:n_components].astype(np.float64),
        "precisions_init": precisions,
    }


def matrices(values, covariance_type, n_components, n_features):
    """Covariances or precisions of any type, as (components, features, features)."""
    values = np.asarray(values, np.float64)
    if covariance_type in ("diag", "spherical"):
        values = values.reshape(n_components, -1, 1) * np.eye(n_features)
    return np.broadcast_to(values, (n_components, n_features, n_features))


def log_joint(X, weights, means, covariances):
    scores = np.empty((len(X), len(means)))
    for k, covariance in enumerate(covariances):
        root = np.linalg.cholesky(covariance)
        offsets, diagonal = (X - means[k]).T, not np.tril(root, -1).any()
        z = offsets / root.diagonal()[:, None] if diagonal else np.linalg.solve(root, offsets)
        scores[:, k] = -(z**2).sum(0) / 2 - np.log(np.sqrt(2 * np.pi) * root.diagonal()).sum()
    return scores + np.log(weights)


class PlainMixture:
    """EM that subtracts before squaring, unlike scikit-learn's, and so holds far from the origin."""

    def __init__(self, X, n_iter, n_components, covariance_type, weights_init, means_init, precisions_init):
        X, identity = np.asarray(X, np.float64), np.eye(X.shape[1])
        shape = (covariance_type, n_components, X.shape[1])
        weights, means, covariances = (
            weights_init,
            means_init,
            np.linalg.inv(matrices(precisions_init, *shape)),
        )
        for _ in range(n_iter):
            scores = log_joint(X, weights, means, covariances)
            densities = logsumexp(scores, axis=1, keepdims=True)
            shares = np.exp(scores - densities)
            weights = shares.mean(0)
            means = np.array([X[0] + np.average(X - X[0], 0, share) for share in shares.T])
            covariances = np.array([np.cov(X.T, aweights=share, ddof=0) + 1e-6 * identity for share in shares.T])
            if covariance_type == "tied":
                covariances = matrices(np.average(covariances, 0, weights), *shape)
            elif covariance_type != "full":
                variances = np.einsum("kii->ki", covariances)
                covariances = matrices(variances if covariance_type == "diag" else variances.mean(1), *shape)
        self.weights, self.means, self.covariances = weights, means, covariances
        self.lower_bound = densities.mean()

    def error_of(self, fitted):
        """The worst error of a fitted estimator, with each entry judged by its own component's deviations."""
        deviations = np.sqrt(np.einsum("kii->ki", self.covariances))
        covariances = matrices(fitted.covariances_, fitted.covariance_type, *self.means.shape)
        rounding = np.spacing(np.abs(fitted.means_)) / 2  # of the attribute itself
        return max(
            np.abs(fitted.weights_ - self.weights).max(),
            ((np.abs(fitted.means_ - self.means) - rounding) / deviations).max(),
            np.abs((covariances - self.covariances) / deviations[:, :, None] / deviations[:, None, :]).max(),
            abs(fitted.lower_bound_ / self.lower_bound - 1),
        )


def relative(ours, theirs):
    """The largest difference, as a share of the largest value."""
    return np.abs(np.asarray(ours) - theirs).max() / np.abs(theirs).max()

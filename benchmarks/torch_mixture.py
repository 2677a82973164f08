"""EM in torch. The pass over the rows is compiled matrix products, and an iteration is one CUDA graph."""

import numpy as np
import sklearn.mixture
import torch

from benchmarks.harness import Contender
from benchmarks.torch_graphs import Replayed, chunks, compiled

REG_COVAR = 1e-6


def full_scores(x, weights, means, factors):
    whitened = (x @ factors.transpose(0, 1).flatten(1)).unflatten(1, means.shape) - (means[:, None] @ factors)[:, 0]
    return weights.log() + factors.diagonal(dim1=1, dim2=2).log().sum(1) - whitened.square().sum(2) / 2


def tied_scores(x, weights, means, factor):
    whitened = means @ factor
    return torch.addmm(weights.log() - whitened.square().sum(1) / 2, x, factor @ whitened.T)


def diagonal_scores(x, weights, means, factors):
    precisions = factors.square()
    constants = weights.log() + factors.log().sum(1) - (means.square() * precisions).sum(1) / 2
    return torch.addmm(constants, torch.cat([x, x.square()], 1), torch.cat([means * precisions, -precisions / 2], 1).T)


def full_squares(x, shares):
    """By way of the smaller intermediate."""
    k, d = shares.shape[1], x.shape[1]
    if k < d:
        return ((shares[:, :, None] * x[:, None]).flatten(1).T @ x).unflatten(0, (k, d))
    return (shares.T @ (x[:, :, None] * x[:, None]).flatten(1)).unflatten(1, (d, d))


FORMS = {
    "full": (full_scores, full_squares),
    "tied": (tied_scores, lambda x, shares: x.T @ x),
    "diag": (diagonal_scores, lambda x, shares: shares.T @ x.square()),
}


def _parts(x, means, form):
    return chunks(x, means.numel() if form == "full" else 2 * max(means.shape))


def _covariances(form, counts, means, squares):
    if form == "diag":
        return squares / counts[:, None] - means.square() + REG_COVAR
    ridge = REG_COVAR * torch.eye(means.shape[1], dtype=means.dtype, device="cuda")
    if form == "tied":
        return (squares - (counts * means.T) @ means) / counts.sum() + ridge
    return squares / counts[:, None, None] - means[:, :, None] * means[:, None] + ridge


def _factors(form, covariances):
    if form == "diag":
        return covariances.rsqrt()
    identity = torch.eye(covariances.shape[-1], dtype=covariances.dtype, device="cuda")
    return torch.linalg.solve_triangular(torch.linalg.cholesky_ex(covariances)[0], identity, upper=False).mT


def torch_contender(X, form, weights, means, covariances):
    """The start's covariances are identities, and so their own factors."""
    scores, squares = FORMS[form]

    @compiled
    def sums(x, *model):
        shares = scores(x, *model).softmax(1)
        return shares.sum(0), shares.T @ x, squares(x, shares)

    def iteration(x, weights, means, factors, _):
        parts = [sums(part, weights, means, factors) for part in _parts(x, means, form)]
        counts, linear, square = (sum(rest, first) for first, *rest in zip(*parts, strict=True))
        means = linear / counts[:, None]
        covariances = _covariances(form, counts, means, square)
        return x, counts / len(x), means, _factors(form, covariances), covariances

    replayed = Replayed(iteration, X, weights, means, covariances, covariances)

    def fit(n_iter):
        _, weights, means, _, covariances = replayed(n_iter)
        fitted = {"weights": weights, "means": means, "covariances": covariances}
        return {name: values.cpu().numpy() for name, values in fitted.items()}

    return Contender("torch", fit, lambda: replayed.peak_bytes)


def torch_predictor(X, form, *model):
    """`model` is the weights, the means and the factors."""
    winners = compiled(lambda x, *model: FORMS[form][0](x, *model).argmax(1))

    def predict(_):
        x, weights, means, factors = (torch.from_numpy(array).cuda() for array in (X, *model))
        labels = [winners(part, weights, means, factors) for part in _parts(x, means, form)]
        return {"labels": torch.cat(labels).cpu().numpy()}

    return Contender("torch", predict, torch.cuda.max_memory_allocated)


def array_api_contender(estimator_fit, X, start):
    """scikit-learn's own mixture, on torch's tensors."""

    def fit(n_iter):
        given = {name: torch.from_numpy(value).cuda() for name, value in start.items()}
        given["init_params"] = "random_from_data"  # it refuses its default, though it runs neither
        with sklearn.config_context(array_api_dispatch=True):
            fitted = estimator_fit(sklearn.mixture.GaussianMixture, torch.from_numpy(X).cuda(), given)(n_iter)
        return {name: np.asarray(value.cpu() if torch.is_tensor(value) else value) for name, value in fitted.items()}

    return Contender("scikit-learn, torch", fit, torch.cuda.max_memory_allocated, max_repeats=1)

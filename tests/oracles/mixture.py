import numpy as np
from scipy.sparse import issparse
from scipy.special import logsumexp

from clcluster import GaussianMixture, MixtureSearch
from tests.oracles.case import DOUBLE_EPS, assert_least, assert_within, extent
from tests.reference import log_joint, matrices

_NEGLECTED = np.exp(-42)  # a responsibility that sums may leave out


class _Expectation:
    """An E-step, with bounds on the errors of its scores, densities and responsibilities."""

    def __init__(self, X, eps, weights, means, precisions):
        n_features = X.shape[1]
        self.scores = log_joint(X, weights, means, np.linalg.inv(precisions))
        roots = np.linalg.cholesky(precisions[:, ::-1, ::-1])[:, ::-1, ::-1]
        gaps = np.abs(X - means[:, None]) + eps * np.abs(means[:, None])
        constants = np.abs(np.log(weights)) + np.abs(np.log(np.einsum("kii->ki", roots))).sum(1) + n_features
        sizes = ((gaps @ np.abs(roots)) ** 2).sum(2).T / 2 + constants
        # The reference's own inverse is only as good as the matrix's condition.
        self.score_errors = (2 * n_features + 8) * (eps + DOUBLE_EPS * np.linalg.cond(precisions)) * sizes
        self.densities = logsumexp(self.scores, axis=1)
        self.density_errors = logsumexp(self.scores + self.score_errors, axis=1) - self.densities + 8 * eps
        self.shares = np.exp(self.scores - self.densities[:, None])
        self.share_errors = self.shares * np.expm1(self.score_errors + self.density_errors[:, None]) + _NEGLECTED
        self._summed_errors = self.density_errors + len(X) * eps / 2 * np.abs(self.densities)

    def mean(self, w):
        """The mean log-likelihood, and its bound."""
        return np.average(self.densities, weights=w), np.average(self._summed_errors, weights=w)


def _start(X, n_components, covariance_type):
    """Means at the first rows, each half as wide as the table; and a ridge that keeps all floors out of play."""
    n_features, variance = X.shape[1], (extent(X) / 2) ** 2
    tilted = np.eye(n_features) + 0.3 / n_features
    one = {"full": tilted, "tied": tilted, "diag": np.linspace(1, 2, n_features), "spherical": 1.0}[covariance_type]
    sizes = np.arange(1.0, n_components + 1)
    precisions = one if covariance_type == "tied" else np.multiply.outer(1 + sizes / 4, one)
    return {
        "covariance_type": covariance_type,
        "weights_init": sizes / sizes.sum(),
        "means_init": X[:n_components],
        "precisions_init": precisions / variance,
        "reg_covar": variance / 100,
        "max_iter": 1,
    }


def check_mixture(case, covariance_type):
    X, eps = case.seen()
    start = _start(X, min(3, len(X)), covariance_type)
    model = GaussianMixture(len(start["means_init"]), precision=case.precision, **start)
    labels = model.fit_predict(case.given, sample_weight=case.weights)
    _check_update(model, X, eps, case.w, start)
    expected = _check_methods(model, model, case, labels)
    total, bound = (2 * len(X) * value for value in expected.mean(None))
    for method, cost in (model.aic, 2), (model.bic, np.log(len(X))):
        penalty = cost * model._n_parameters()
        assert_within(method(case.given), penalty - total, bound + eps * penalty, method.__name__)


def check_search(case):
    """With one size to try, the search is that fit, and its criterion."""
    X, eps = case.seen()
    start = _start(X, 2, "full")
    search = MixtureSearch(2, 2, "aic", GaussianMixture(**start), precision=case.precision)
    labels = search.fit_predict(case.given, sample_weight=case.weights)
    _check_update(search.best_estimator_, X, eps, case.w, start)
    expected = _check_methods(search, search.best_estimator_, case, labels)
    # The criterion is of the model before its attributes are rounded.
    rounding = np.abs(X).max() / extent(X) * 400 * X.shape[1] * eps
    (mean, bound), free = expected.mean(case.w), search.best_estimator_._n_parameters()
    assert_within((free - search.scores_[2] / 2) / case.w.sum(), mean, bound + rounding, "scores_")


def _check_update(model, X, eps, w, start):
    kind, centres = start["covariance_type"], start["means_init"]
    precisions = matrices(start["precisions_init"], kind, *centres.shape)
    expected = _Expectation(X, eps, start["weights_init"], centres, precisions)
    assert_within(model.lower_bound_, *expected.mean(w), "lower_bound_")

    shares = (w[:, None] * expected.shares).T
    slack = (w[:, None] * expected.share_errors).T + (len(X) / 2 + 8) * eps * shares  # in each term of a sum
    counts = shares.sum(1, keepdims=True)
    assert_within(model.weights_, counts[:, 0] / w.sum(), 2 * slack.sum() / w.sum(), "weights_")

    gaps = X - centres[:, None]
    moves = np.einsum("kn,knd->kd", shares / counts, gaps)
    reach = np.abs(gaps) + np.abs(moves[:, None])
    bounds = np.einsum("kn,knd->kd", slack / counts, reach) + eps * np.abs(centres + moves)
    assert_within(model.means_, centres + moves, bounds, "means_")

    def scatter(shares, gaps):
        each = (gaps * (shares / counts)[:, :, None]).transpose(0, 2, 1) @ gaps
        if kind == "tied":
            return matrices(np.average(each, 0, counts[:, 0]), kind, *centres.shape)
        variances = np.einsum("kii->ki", each)
        return matrices({"full": each, "diag": variances, "spherical": variances.mean(1)}[kind], kind, *centres.shape)

    covariances = scatter(shares, gaps - moves[:, None]) + start["reg_covar"] * np.eye(X.shape[1])
    inverting = 2 * X.shape[1] * DOUBLE_EPS * np.linalg.cond(covariances).max() * covariances.max()
    bounds = 3 * scatter(slack, reach) + eps * np.abs(covariances) + inverting
    assert_within(matrices(model.covariances_, kind, *centres.shape), covariances, bounds, "covariances_")


def _check_methods(estimator, model, case, fitted_labels):
    (X, eps), means = case.seen(), model.means_.astype(np.float64)
    roots = matrices(model.precisions_cholesky_, model.covariance_type, *means.shape)
    expected = _Expectation(X, eps, model.weights_.astype(np.float64), means, roots @ roots.transpose(0, 2, 1))
    for labels in fitted_labels, estimator.predict(case.given):
        assert_least(labels, -expected.scores, expected.score_errors, "predict")
    whole = case.given.toarray() if issparse(case.given) else case.given
    assert_within(estimator.predict_proba(whole), expected.shares, expected.share_errors, "predict_proba")
    assert_within(estimator.score_samples(case.given), expected.densities, expected.density_errors, "score_samples")
    assert_within(estimator.score(case.given, sample_weight=case.weights), *expected.mean(case.w), "score")
    return expected

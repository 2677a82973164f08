"""The cells of the sweep, for each kind of device."""

from benchmarks.meanshift import MeanShiftWorkload
from benchmarks.mixtures import MixturePrediction, MixtureWorkload
from benchmarks.rbm import RBMTransform, RBMWorkload
from benchmarks.similarity import SimilarityWorkload
from benchmarks.som import SOMPrediction, SOMWorkload

K, M = 1_000, 1_000_000
SINGLE, DOUBLE = "float32", "float64"


def _gmm(n_rows, n_features, n_components, dtype, form="full", kind=MixtureWorkload):
    return kind(n_rows, n_features, n_components, 10, form, dtype)


def _som(n_rows, n_features, side, dtype, kind=SOMWorkload):
    return kind(n_rows, n_features, side, 10, dtype=dtype)


def _meanshift(n_rows, n_features, dtype):
    """A ball takes in about half of a blob."""
    return MeanShiftWorkload(n_rows, n_features, round(0.85 * n_features**0.5, 1), dtype, 30 if n_features < 8 else 3)


def _rbm(n_rows, n_visible, n_hidden, batch_size, dtype, kind=RBMWorkload, persistent=False):
    return kind(n_rows, batch_size, 5, persistent, dtype, n_visible, n_hidden)


def _numbered(**groups):
    return {f"{name}-{number}": cell for name, cells in groups.items() for number, cell in enumerate(cells, 1)}


_GPU = _numbered(
    gmm=[
        _gmm(K, 2, 2, DOUBLE),
        _gmm(10 * K, 8, 8, DOUBLE),
        _gmm(100 * K, 2, 2, SINGLE),
        _gmm(100 * K, 16, 32, DOUBLE),
        _gmm(10 * M, 2, 8, SINGLE),
        _gmm(10 * M, 8, 16, DOUBLE),
        _gmm(M, 8, 1024, SINGLE),
        _gmm(M, 40, 64, SINGLE),
        _gmm(M, 40, 32, DOUBLE),
        _gmm(100 * K, 128, 16, SINGLE),
        _gmm(100 * K, 128, 16, DOUBLE),
        _gmm(100 * K, 784, 4, SINGLE),
        _gmm(M, 40, 32, DOUBLE, "tied"),
        _gmm(M, 16, 256, SINGLE, "diag"),
        _gmm(M, 128, 256, DOUBLE, "diag"),
        _gmm(100 * K, 784, 64, DOUBLE, "diag"),
        _gmm(10 * M, 16, 32, SINGLE, kind=MixturePrediction),
        _gmm(100 * K, 40, 64, DOUBLE, kind=MixturePrediction),
        _gmm(100 * K, 784, 256, SINGLE, "diag", MixturePrediction),
    ],
    som=[
        _som(K, 8, 5, DOUBLE),
        _som(100 * K, 2, 5, SINGLE),
        _som(10 * M, 8, 10, SINGLE),
        _som(M, 40, 10, DOUBLE),
        _som(M, 16, 100, SINGLE),
        _som(100 * K, 128, 50, DOUBLE),
        _som(100 * K, 784, 20, SINGLE),
        _som(100 * K, 784, 20, DOUBLE),
        _som(10 * M, 16, 32, DOUBLE, SOMPrediction),
        _som(100 * K, 784, 100, SINGLE, SOMPrediction),
    ],
    meanshift=[
        _meanshift(K, 2, DOUBLE),
        _meanshift(100 * K, 8, SINGLE),
        _meanshift(100 * K, 16, DOUBLE),
        _meanshift(100 * K, 40, SINGLE),
        _meanshift(100 * K, 128, DOUBLE),
        _meanshift(100 * K, 784, SINGLE),
    ],
    rbm=[
        _rbm(K, 16, 8, 10, DOUBLE),
        _rbm(100 * K, 40, 64, 100, DOUBLE),
        _rbm(M, 128, 256, 1000, SINGLE),
        _rbm(100 * K, 784, 1024, 256, SINGLE),
        _rbm(100 * K, 784, 1024, 256, DOUBLE),
        _rbm(100 * K, 784, 500, 100, DOUBLE, RBMTransform),
        _rbm(10 * M, 16, 8, 100, SINGLE, RBMTransform),
    ],
    sssim=[
        SimilarityWorkload(K, 8, DOUBLE),
        SimilarityWorkload(20 * K, 16, DOUBLE),
        SimilarityWorkload(10 * K, 128, SINGLE),
        SimilarityWorkload(5 * K, 784, SINGLE),
        SimilarityWorkload(100 * K, 8, DOUBLE, top=10),
        SimilarityWorkload(100 * K, 40, SINGLE, top=50),
    ],
)

_CPU = _numbered(
    gmm=[
        _gmm(K, 2, 2, DOUBLE),
        _gmm(10 * K, 2, 2, DOUBLE),
        _gmm(M, 2, 8, DOUBLE),  # in single precision, scikit-learn's sums of so many rows lose three digits
        _gmm(10 * K, 8, 256, DOUBLE),
        _gmm(100 * K, 16, 16, DOUBLE),
        _gmm(10 * K, 40, 8, DOUBLE),
        _gmm(10 * K, 128, 4, DOUBLE),
        _gmm(10 * K, 784, 2, SINGLE),
        _gmm(10 * K, 40, 32, DOUBLE, "tied"),
        _gmm(10 * K, 128, 1024, SINGLE, "diag"),
        _gmm(10 * K, 784, 32, DOUBLE, "diag"),
        _gmm(10 * M, 8, 8, SINGLE, kind=MixturePrediction),
        _gmm(10 * K, 128, 16, DOUBLE, kind=MixturePrediction),
        _gmm(10 * K, 784, 256, DOUBLE, "diag", MixturePrediction),
    ],
    som=[
        _som(10 * K, 2, 5, DOUBLE),
        _som(M, 8, 10, SINGLE),
        _som(10 * K, 16, 100, SINGLE),
        _som(100 * K, 40, 10, DOUBLE),
        _som(10 * K, 128, 32, DOUBLE),
        _som(10 * K, 784, 20, SINGLE),
        _som(10 * K, 784, 20, DOUBLE, SOMPrediction),
    ],
    meanshift=[_meanshift(K, 2, DOUBLE), _meanshift(10 * K, 8, SINGLE), _meanshift(10 * K, 128, DOUBLE)],
    rbm=[
        _rbm(10 * K, 16, 8, 10, DOUBLE, persistent=True),
        _rbm(100 * K, 40, 64, 100, SINGLE, persistent=True),
        _rbm(10 * K, 784, 256, 100, DOUBLE, persistent=True),
        _rbm(100 * K, 128, 256, 100, DOUBLE, RBMTransform),
        _rbm(10 * K, 784, 1024, 100, SINGLE, RBMTransform),
    ],
    sssim=[SimilarityWorkload(10 * K, 8, DOUBLE), SimilarityWorkload(2 * K, 128, SINGLE)],
)

CELLS = {"gpu": _GPU, "cpu": _CPU}

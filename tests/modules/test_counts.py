"""Raw counts and transposed tables are told from their values."""

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from clcluster.workflow import read_genes

RNG = np.random.default_rng(0)
LEVELS = RNG.normal(8, 2, (300, 1)) + RNG.normal(0, 0.5, (300, 120))


def counts(n_samples, sizes=(), n_steady=2000, seed=0):
    """Overdispersed, in samples whose depths differ tenfold. The modules' genes are the most abundant."""
    rng = np.random.default_rng(seed)
    planted = np.repeat([*range(len(sizes)), -1], [*sizes, n_steady])
    profiles = np.r_[rng.normal(size=(len(sizes), n_samples)), np.zeros((1, n_samples))]
    logs = np.where(planted < 0, rng.uniform(-2, 9, len(planted)), 12)[:, None] + profiles[planted]
    return rng.poisson(2 ** (logs + rng.normal(0, 0.3, logs.shape)) * np.geomspace(0.3, 3, n_samples)), planted


@pytest.mark.parametrize("n_samples", [24, 200])
def test_neither_depth_nor_abundant_genes_make_a_module(n_samples):
    X, planted = counts(n_samples, [60, 40])
    found = read_genes(X).network()
    assert len(found.modules.sizes) == 2
    assert adjusted_rand_score(planted, found.labels) >= 0.95
    assert read_genes(X, counts=False).network().modules.sizes[0] > 1000


@pytest.mark.parametrize(
    "depths", [np.r_[0.01, np.ones(23)], np.geomspace(0.1, 10, 40), np.exp(RNG.normal(0, 0.7, 300))], ids=len
)
def test_nor_do_shallow_samples(depths):
    rng = np.random.default_rng(0)
    X = rng.poisson(2 ** rng.normal(6, 3, (3000, 1)) * rng.gamma(10, 0.1, (3000, len(depths))) * depths)
    assert len(read_genes(X).network().modules.sizes) == 0


def test_amounts_that_are_not_counts_get_a_line():
    assert "do not look logged" in read_genes(counts(8)[0] * 1.37).study.choices[0]
    assert read_genes(LEVELS.clip(0)).study.choices == []


def test_barely_expressed_genes_keep_their_places_and_have_no_edges():
    X, _ = counts(24, [30], 300)
    found = (genes := read_genes(X)).network()
    status = np.array(found.tables()["genes"]["status"])
    np.testing.assert_array_equal(status == "scored", genes.is_expressed)
    assert set(status) == {"scored", "barely expressed"}
    assert genes.is_expressed[X.mean(axis=1) > 20].all()
    assert not genes.is_expressed[X.mean(axis=1) < 2].any()
    np.testing.assert_array_equal(np.unique(found.edges[:2]), np.flatnonzero(genes.is_expressed))
    expected = np.corrcoef(np.nan_to_num(genes.values, nan=1) + ~genes.is_expressed[:, None] * np.arange(24))
    np.testing.assert_allclose(found.edges.scores, expected[found.edges[:2]], atol=1e-6)


def test_counts_in_proportion_become_equal():
    X = np.arange(10, 70)[:, None] * np.array([1, 2, 4])
    np.testing.assert_allclose(read_genes(X).values, np.log2(1 + X[:, [1, 1, 1]]))


@pytest.mark.parametrize(
    ("values", "are_counts"),
    [
        (counts(8)[0] * np.where(np.arange(2000) % 3, 1.37, 1)[:, None], True),
        (np.where(np.eye(2000, 8), np.nan, counts(8)[0]), True),
        (counts(8)[0] * 1.37, False),
        (counts(8)[0].clip(20), False),
        (counts(8)[0] - 1, False),
        (counts(8)[0][:20], False),
        (LEVELS.round().clip(0), False),
    ],
    ids=["estimated", "with gaps", "scaled", "clipped", "negative", "few genes", "rounded logarithms"],
)
def test_what_is_taken_for_counts(values, are_counts):
    assert ("raw counts" in str(read_genes(values).study.choices)) == are_counts


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        (counts(8)[0] * (np.arange(8) != 2), {}, "column3: too few genes have reads.*`exclude=`"),
        (RNG.poisson(2, (100, 8)), {"counts": True}, "no two genes have 10 reads"),
        (np.zeros((100, 8)), {"counts": True}, "too few genes have reads"),
        (LEVELS - 8, {"counts": True}, "cannot be negative"),
        (counts(8)[0], {"counts": True, "log_cpm": True}, "choose one"),
        (counts(8)[0], {"counts": "yes"}, "counts must be"),
        (np.arange(5), {}, "two dimensions"),
    ],
)
def test_counts_that_cannot_be_normalised(values, options, message):
    with pytest.raises(ValueError, match=message):
        read_genes(values, **options)


@pytest.mark.parametrize(
    "values",
    [LEVELS.T, LEVELS[:110].T, counts(24)[0].T, RNG.normal(size=(8, 300))],
    ids=["wide", "tall", "counts", "ratios"],
)
def test_a_transposed_table_stops(values):
    with pytest.raises(ValueError, match=r"looks transposed.*`transpose=True`.*`transpose=False`"):
        read_genes(values)
    assert read_genes(values, transpose=True).values.shape == values.shape[::-1]
    assert read_genes(values, transpose=False, counts=False).values.shape == values.shape


@pytest.mark.parametrize(
    "values", [LEVELS[:8], RNG.normal(size=(60, 300)), np.ones((60, 120)), LEVELS[:2, :28]], ids=np.shape
)
def test_few_genes_in_many_samples_are_not_transposed(values):
    assert read_genes(values).values.shape == values.shape

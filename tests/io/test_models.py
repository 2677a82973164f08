"""Saving and loading models."""

import io
import json
import os
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import issparse
from sklearn import mixture
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

import clcluster
from clcluster import RBM, SOM, BernoulliRBM, GaussianMixture, MeanShift, MixtureSearch, units
from clcluster.workflow import models

# Each was written once, by the first release that had its estimator. They must load for ever, and are never made again.
VERSION_1 = Path(__file__).parents[1] / "data" / "models"
ROWS = pd.DataFrame(np.random.default_rng(0).random((80, 3)), columns=["CD4", "CD8", "β-actin"])


def unfitted():
    rules = {"persistent": True, "momentum": 0.5, "sparsity_target": 0.2, "sparsity_cost": 1}
    return {
        "BayesianGaussianMixture": clcluster.BayesianGaussianMixture(n_components=2, mean_prior=(0, 1, 0), tol=1),
        "BernoulliRBM": BernoulliRBM(4, n_iter=2, random_state=np.random.RandomState(1)),
        "GaussianMixture": GaussianMixture(2, weights_init=(0.4, 0.6), means_init=np.eye(3)[:2], random_state=0),
        "KMeans": clcluster.KMeans(3, init=np.eye(3)),
        "KNeighborsTransformer": clcluster.KNeighborsTransformer(2, metric="cosine"),
        "NearestNeighbors": clcluster.NearestNeighbors(2, p=1),
        "UMAP": clcluster.UMAP(5, n_epochs=2, random_state=0),
        "MeanShift": MeanShift(bandwidth=0.2, kernel="gaussian", cutoff=np.inf, seeds=np.eye(3)),
        "MixtureSearch": MixtureSearch(3, estimator=GaussianMixture(covariance_type="diag"), random_state=0),
        "RBM": RBM(4, units.Gaussian([0.5, 1, 2]), units.Rectified(3), n_iter=2, random_state=0, **rules),
        "SOM": SOM((2, 3), lattice="hexagonal", radius=(2, 0), n_maps=2, metric="cosine", random_state=0),
    }


def output(model, rows=ROWS):
    method = next(name for name in ("transform", "score_samples", "predict", "kneighbors") if hasattr(model, name))
    return dense(getattr(model, method)(rows))


def dense(result):
    return result.toarray() if issparse(result) else result


def assert_same(ours, theirs):
    assert type(ours) is type(theirs)
    if isinstance(ours, BaseEstimator):
        assert_same(*(dict(sorted(vars(model).items())) for model in (ours, theirs)))
    elif isinstance(ours, dict):
        assert_same(list(ours.items()), list(theirs.items()))
    elif isinstance(ours, list | tuple):
        for pair in zip(ours, theirs, strict=True):
            assert_same(*pair)
    elif isinstance(ours, np.random.RandomState):
        assert_same(ours.get_state(), theirs.get_state())
    else:
        assert_array_equal(dense(ours), dense(theirs), strict=True)


@pytest.fixture
def path(tmp_path):
    """Holds a small machine."""
    clcluster.save(RBM.from_weights(np.eye(2), [1, 2], [3, 4]), tmp_path / "model")
    return tmp_path / "model"


def rewrite(path, change=lambda document: None, members=(), compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path) as archive:
        content = {name: archive.read(name) for name in archive.namelist()}
    document = json.loads(content["model.json"])
    change(document)
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, data in (content | {"model.json": json.dumps(document)} | dict(members)).items():
            archive.writestr(name, data)


@pytest.mark.parametrize("name", unfitted())
def test_round_trip(name, tmp_path):
    model, path = unfitted()[name].fit(ROWS), tmp_path / "new" / "model"
    clcluster.save(model, str(path))
    loaded = clcluster.load(path)
    assert_same(loaded, model)
    assert_array_equal(output(loaded), output(model))
    if hasattr(model, "partial_fit"):
        assert_same(loaded.partial_fit(ROWS), model.partial_fit(ROWS))


@pytest.mark.parametrize("name", models.ESTIMATORS)
def test_version_1_files_load(name):
    model = clcluster.load(VERSION_1 / f"{name}.clcluster")
    recorded = json.loads((VERSION_1 / f"{name}.json").read_text(encoding="utf-8"))
    assert type(model) is getattr(clcluster, name)
    result = getattr(model, recorded["method"])(pd.DataFrame(recorded["rows"]))
    assert_allclose(dense(result), recorded["result"], atol=1e-5)


def test_every_kind_of_value(path):
    model = clcluster.load(path)
    model.plain_ = [None, True, 2**70, -0.1, "é\n\ud800", (1, (2.0, [])), {3: -np.inf, (1, 2): np.nan}]
    model.scalars_ = (np.float32(0.1), np.float64("inf"), np.int64(-3), np.uint8(7), np.bool_(True))
    model.arrays_ = [np.array(1.5), np.empty((0, 3), "i2"), np.eye(3, dtype=">f4")[:, ::2].T, np.array(["a", "bc"])]
    model._private = np.array([True, False])
    clcluster.save(model, path)
    assert_same(clcluster.load(path), model)


def test_the_device_is_not_saved_and_equal_models_give_equal_files(path, tmp_path):
    clcluster.save(clcluster.load(path).set_params(device="a card of another machine"), tmp_path / "other")
    assert (tmp_path / "other").read_bytes() == path.read_bytes()
    assert clcluster.load(path).device is None


def test_what_cannot_be_saved_leaves_the_old_file(path, monkeypatch):
    before, odd = path.read_bytes(), clcluster.load(path)
    odd.callback_ = print
    with pytest.raises(TypeError, match="callback_ cannot be saved"):
        clcluster.save(odd, path)
    with pytest.raises(ValueError, match="'penalty' parameter"):
        clcluster.save(clcluster.load(path).set_params(penalty="elastic"), path)
    with pytest.raises(TypeError, match="random_state cannot be saved: it uses PCG64"):
        clcluster.save(clcluster.load(path).set_params(random_state=np.random.RandomState(np.random.PCG64())), path)
    with pytest.raises(NotFittedError):
        clcluster.save(RBM(), path)
    for foreign in (mixture.GaussianMixture().fit(ROWS), type("RBM", (RBM,), {})(), "model"):
        with pytest.raises(TypeError, match=r"cannot be saved: only clcluster's .*BernoulliRBM"):
            clcluster.save(foreign, path)

    def fail(descriptor):
        raise OSError("No space left on device")

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError, match="No space"):
        clcluster.save(RBM.from_weights([[1]], [1], [1]), path)
    assert (path.read_bytes(), list(path.parent.iterdir())) == (before, [path])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: d.update(version=2, written_by="9.1", model=0), "version 2, is newer.*clcluster 9.1.*Upgrade"),
        (lambda d: d.update(format="other"), "not a clcluster model"),
        (lambda d: d["model"].update({"class": "read_table"}), "'read_table', which is no estimator of this release"),
        (lambda d: d["model"]["parameters"].update(dropout=1), "RBM has no argument 'dropout'"),
        (lambda d: d["model"]["fitted"].update(transform=1), "'transform' is not a fitted attribute"),
        (lambda d: d["model"]["fitted"].update(_machine=1), "'_machine' is not a fitted attribute"),
        (lambda d: d["model"].update(fitted={}), "damaged"),
        (
            lambda d: d["model"]["fitted"].update(a_={"type": "pickle"}),
            "cannot be loaded: .* type 'pickle'.*written by",
        ),
        (lambda d: d["model"]["parameters"].update(penalty="elastic"), "cannot be loaded: .*'elastic'.*written by"),
        (lambda d: d["model"]["parameters"].update(hidden="mine"), "No unit type is named 'mine'"),
        (
            lambda d: d["model"]["parameters"].update(hidden={"type": "unit", "name": "binary", "settings": {"t": 1}}),
            "cannot be loaded: its 'binary' unit .*'t'.*written by",
        ),
        (
            lambda d: d["model"]["parameters"].update(hidden={"type": "unit", "name": "mine", "settings": {}}),
            "No unit type is named 'mine'.*defined or imported",
        ),
    ],
)
def test_files_that_this_release_cannot_read(path, change, message):
    rewrite(path, change)
    with pytest.raises(ValueError, match=message):
        clcluster.load(path)


def test_pickled_and_compressed_members_are_refused(path):
    rewrite(path, compression=zipfile.ZIP_DEFLATED)
    with pytest.raises(ValueError, match="is compressed"):
        clcluster.load(path)
    np.save(pickled := io.BytesIO(), np.array([{}], object))
    rewrite(path, members={"arrays/0.npy": pickled.getvalue()})
    with pytest.raises(ValueError, match="Object arrays cannot be loaded"):
        clcluster.load(path)


def test_damage_never_gives_another_model(path):
    sound, model = path.read_bytes(), clcluster.load(path)
    flipped = [sound[:at] + bytes([sound[at] ^ 1 << at % 8]) + sound[at + 1 :] for at in range(0, len(sound), 3)]
    refusals = []
    for content in (*flipped, *(sound[:length] for length in range(0, len(sound), 50)), b"a,b\n1,2\n"):
        path.write_bytes(content)
        try:
            assert_same(clcluster.load(path), model)  # a ZIP file has fields that nothing reads
        except ValueError as error:
            refusals.append(str(error))
    assert len(refusals) > 0.8 * len(flipped)
    assert all(refusal.startswith(f"{path} is not a clcluster model, or is damaged") for refusal in refusals)
    with pytest.raises(FileNotFoundError):
        clcluster.load(path.with_name("absent"))

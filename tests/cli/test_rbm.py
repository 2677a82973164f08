"""`clcluster rbm`."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import clcluster

RNG = np.random.default_rng(0)
GROUPS = np.arange(300) % 2
PIXELS = np.where(GROUPS[:, None], [1, 1, 1, 0, 0, 0], [0, 0, 0, 1, 1, 1]) ^ (RNG.random((300, 6)) < 0.05)
MEASURED = np.c_[5000 + 400 * GROUPS + RNG.normal(0, 50, 300), 0.01 * GROUPS + RNG.normal(0, 0.001, 300)].round(5)


def write(path, values, names=None):
    lines = [",".join(f"v{column}" for column in range(values.shape[1])), *(",".join(map(str, row)) for row in values)]
    if names:
        lines = [f"{name},{line}" for name, line in zip(["cell", *names], lines, strict=True)]
    path.write_text("\n".join(lines) + "\n")
    return path


def features(columns):
    return np.array([cells for name, cells in columns.items() if name.startswith("hidden")], float).T


def separates(values):
    return np.abs(np.corrcoef(values.T, GROUPS)[-1, :-1]).max() > 0.9


def test_binary_rows(run, result, tmp_path):
    names = [f"c{row}" for row in range(300)]
    status, out, err = run("rbm", write(tmp_path / "in.csv", PIXELS, names), "--hidden", 3, "--epochs", 40, "-o", "out")
    assert (status, err) == (0, "")
    assert "6 binary visible units, 3 binary hidden units" in out
    written = result("out/features.csv")
    assert (list(written), written["cell"]) == (["cell", "hidden0", "hidden1", "hidden2"], names)
    assert separates(features(written))
    assert_allclose(clcluster.load("out/model.clcluster").transform(PIXELS), features(written), atol=1e-6)


def test_measurements_get_gaussian_units_and_a_model_for_the_values_as_they_are(run, result, tmp_path):
    options = ["--hidden", 4, "--epochs", 100, "--arcsinh", 1000, "--columns", "v1,v0,v2", "-q", "-o", "out"]
    assert run("rbm", write(tmp_path / "in.csv", np.c_[MEASURED, np.full(300, 0.1)]), *options) == (0, "", "")
    model = clcluster.load("out/model.clcluster")
    assert str(model.preparation_) == "the columns v1, v0, v2, arcsinh(x / 1000)"
    X, written = np.arcsinh(np.c_[MEASURED[:, ::-1], np.full(300, 0.1)] / 1000), features(result("out/features.csv"))
    assert separates(written)
    assert_allclose(model.visible_.sigma, [*X.std(axis=0)[:2], 1], rtol=1e-4)
    assert_allclose(model.transform(X), written, atol=1e-4)
    assert (model.reconstruction_error(X, "column") < 0.8 * np.array(model.visible_.sigma)).all()


def test_options_reach_the_model(run, tmp_path):
    options = (
        "--hidden 2 --hidden-units rectified --visible-units linear --epochs 2 --batch-size 7 --cd-steps 2 --seed 5"
    )
    options += " --learning-rate 0.02 --persistent --momentum 0.5 --decay 0.001 --sparsity 0.1 -o out"
    assert run("rbm", write(tmp_path / "in.csv", PIXELS), *options.split()).status == 0
    rules = {"cd_steps": 2, "persistent": True, "momentum": 0.5, "decay": 0.001, "sparsity_target": 0.1}
    settings = {"learning_rate": 0.02, "batch_size": 7, "n_iter": 2, "random_state": 5, "sparsity_cost": 1}
    expected = clcluster.RBM(2, "linear", "rectified", **rules, **settings)
    model = clcluster.load("out/model.clcluster")
    assert model.get_params() == expected.get_params()
    assert_allclose(model.components_, expected.fit(np.float32(PIXELS)).components_, atol=1e-6)


def test_results_are_replaced_only_by_force(run, tmp_path):
    arguments = ("rbm", write(tmp_path / "in.csv", PIXELS), "--hidden", 2, "--epochs", 1, "-o", "out")
    assert run(*arguments).status == 0
    status, _, err = run(*arguments)
    assert (status, err) == (1, "clcluster: error: out/features.csv exists; use --force to replace it\n")
    assert run(*arguments, "--force").status == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--hidden 0", "--hidden"),
        ("--hidden 2 --momentum 1", "1 is not at least 0 and below 1"),
        ("--hidden 2 --learning-rate nan", "nan is not a positive number"),
        ("--hidden 2 --hidden-units relu", "'relu' is not one of"),
        ("--hidden 9 --hidden-units linear --learning-rate 1000", "Training diverged"),
    ],
)
def test_mistakes_give_a_plain_line_and_no_files(run, tmp_path, options, message):
    status, _, err = run("rbm", write(tmp_path / "in.csv", MEASURED), "-o", "out", *options.split())
    assert status != 0
    assert message in err.splitlines()[-1]
    assert not (tmp_path / "out").exists()


def test_columns_far_from_zero_keep_their_digits(run, result, tmp_path):
    X = MEASURED + np.array([1.7e9, 0])
    assert run("rbm", write(tmp_path / "in.csv", X), "--hidden", 4, "--epochs", 100, "-o", "out")[::2] == (0, "")
    written = features(result("out/features.csv"))
    assert separates(written)
    assert_allclose(clcluster.load("out/model.clcluster").transform(X), written, atol=1e-5)


def test_missing_values(run):
    Path("gaps.csv").write_text("a,b,c\n" + "1.5,,4\n2.5,3.5,\n,1.5,2.5\n" * 20)
    assert "missing" in run("rbm", "gaps.csv", "--hidden", 2, "-o", "out")[2]
    assert run("rbm", "gaps.csv", "--hidden", 2, "--allow-missing", "-o", "out").status == 0
    assert run("predict", "out", "gaps.csv", "-o", "again").status == 0
    assert Path("again/features.csv").read_text() == Path("out/features.csv").read_text()
    assert clcluster.load("out/model.clcluster").observed_share_ == pytest.approx(2 / 3)

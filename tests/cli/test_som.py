import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from clcluster import SOM

GROUPS = np.arange(600) % 3


@pytest.fixture
def X(tmp_path):
    X = np.round(np.random.default_rng(0).normal(size=(600, 3)) + 20 * np.eye(3)[GROUPS], 3)
    np.savetxt(tmp_path / "in.csv", X, delimiter=",", header="a,b,c", comments="", fmt="%.3f")
    return X


def numbers(column):
    return np.array(column, float)


def test_metaclusters_are_the_labels(run, result, X):
    status, out, err = run("som", "in.csv", "--shape", "4x5", "--metaclusters", 3, "-o", "out")
    assert (status, err) == (0, "")
    assert "4 x 5 units, in 3 metaclusters" in out
    rows, units = result(), result("out/units.csv")
    assert adjusted_rand_score(GROUPS, rows["label"]) == 1
    assert list(rows["label"]) == [units["label"][int(unit)] for unit in rows["unit"]]
    assert list(units) == ["unit", "row", "column", "label", "size", "umatrix", "code_a", "code_b", "code_c"]
    assert (units["row"][7], units["column"][7]) == ("1", "2")
    np.testing.assert_array_equal(numbers(units["size"]), np.bincount(np.array(rows["unit"], int), minlength=20))


def test_every_option_reaches_the_map(run, result, X):
    options = "--shape 4x3 --lattice hexagonal --toroid --neighborhood cut_gaussian --radius 2,1 --epochs 3"
    options += " --init random --maps 2 --metric manhattan --seed 5 --precision double -q -o out"
    assert run("som", "in.csv", *options.split()).status == 0
    same = {"lattice": "hexagonal", "toroid": True, "neighborhood": "cut_gaussian", "radius": (2, 1), "n_epochs": 3}
    model = SOM((4, 3), **same, init="random", n_maps=2, metric="manhattan", random_state=5).fit(X)
    np.testing.assert_array_equal(numbers(result()["label"]), model.labels_)
    np.testing.assert_allclose(numbers(result("out/units.csv")["code_b"]), model.codebook_[:, 1])


def test_missing_values_are_left_out_only_if_asked(run, result, tmp_path):
    (tmp_path / "in.csv").write_text("a,b\n0.5,1.5\n1.5,NA\n2.5,2.5\nNA,NA\n30.5,NA\n")
    options = ("som", "in.csv", "--shape", "1x2", "--radius", "0,0", "-o", "out")
    status, _, err = run(*options)
    assert status == 1
    assert "line 3, column 'b': the value is missing" in err
    status, _, err = run(*options, "--allow-missing")
    assert status == 0
    assert "nothing but NaN" in err
    assert list(result()["label"]) == ["0", "0", "0", "-1", "1"]
    summary = result("out/summary.csv")
    assert (list(summary["label"]), list(summary["median_b"])) == (["-1", "0", "1"], ["nan", "2", "nan"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--shape 10", "not rows x columns"),
        ("--shape 0x3", "not rows x columns"),
        ("--radius 3", "not two numbers"),
        ("--radius nan,1", "not two numbers"),
        ("--shape 2x2 --metaclusters 5", "more than the 4 units"),
        ("--shape 3x3 --lattice hexagonal --toroid", "even number of rows"),
    ],
)
def test_mistakes_get_one_line(run, X, tmp_path, options, message):
    status, _, err = run("som", "in.csv", "-o", "out", *options.split())
    assert status
    assert message in err
    assert len(err.splitlines()) == 1
    assert not (tmp_path / "out/labels.csv").exists()

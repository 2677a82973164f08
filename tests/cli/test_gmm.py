import re
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from tests.io.fcs_files import fcs_bytes

rng = np.random.default_rng(0)
TRUTH = rng.permutation(np.repeat([0, 1, 2], [300, 200, 100]))
POINTS = np.array([[0, 0], [10, 0], [10, 60]])[TRUTH] + rng.normal(size=(600, 2))
FIT = ("gmm", "points.csv", "-o", "out")


@pytest.fixture(autouse=True)
def _points(tmp_path):
    rows = [f"c{n},{x},{y},{gate},a" for n, ((x, y), gate) in enumerate(zip(POINTS, TRUTH, strict=True))]
    (tmp_path / "points.csv").write_text("\n".join(["cell,x,y,gate,batch", *rows]))


def test_labels_and_summary(run, result):
    status, out, err = run(*FIT, "-k", 3)
    assert (status, err) == (0, "")
    assert "Columns:    x, y\nLeft out:   cell (row names); batch (text); gate (labels)\n" in out
    assert re.search(r"300 +50.0%.*\n.*200 +33.3%.*\n.*100 +16.7%", out)

    labels, summary = result(), result("out/summary.csv")
    assert list(labels) == ["cell", "label", "confidence"]
    assert labels["cell"] == [f"c{n}" for n in range(600)]
    assert adjusted_rand_score(TRUTH, labels["label"]) == 1
    assert list(summary) == ["label", "size", "share", "median_x", "median_y"]
    assert summary["label"] == ["0", "1", "2"]
    for label, *figures in zip(*summary.values(), strict=True):
        rows = POINTS[np.array(labels["label"]) == label]
        assert [float(f) for f in figures] == pytest.approx([len(rows), len(rows) / 600, *np.median(rows, 0)])
    assert sorted(path.name for path in Path("out").iterdir()) == [
        "labels.csv",
        "model.clcluster",
        "run.json",
        "summary.csv",
    ]


def test_metaclusters_become_the_label(run, result):
    assert run(*FIT, "-k", 3, "--metaclusters", 2).status == 0
    labels = result()
    assert list(labels) == ["cell", "label", "component", "confidence"]
    assert adjusted_rand_score(TRUTH, labels["component"]) == 1
    assert adjusted_rand_score(TRUTH == 2, labels["label"]) == 1
    assert sorted(result("out/summary.csv")["size"]) == ["100", "500"]


@pytest.mark.parametrize(
    ("extra", "by"),
    [((), "1 to 20 by MDL"), (("--max-components", 6, "--criterion", "bic"), "1 to 6 by BIC")],
)
def test_auto_finds_the_number(run, result, extra, by):
    assert f"3 components, the best of {by}" in run(*FIT, "-k", "auto", *extra).out
    assert adjusted_rand_score(TRUTH, result()["label"]) == 1


def test_auto_keeps_enough_components_for_the_metaclusters(run):
    status, out, _ = run(*FIT, "-k", "auto", "--max-components", 6, "--metaclusters", 4)
    assert status == 0
    assert "the best of 4 to 6 by MDL, in 4 metaclusters" in out


def test_options_reach_the_model(run):
    from clcluster import GaussianMixture

    settings = {"covariance_type": "diag", "max_iter": 7, "tol": 0, "n_init": 2, "precision": "double"}
    flags = [word for name, value in settings.items() for word in ("--" + name.replace("_", "-"), value)]
    _, out, err = run(*FIT, "-k", 5, "--seed", 3, *flags)
    with pytest.warns(UserWarning, match="converge"):
        model = GaussianMixture(5, random_state=3, **settings).fit(POINTS)
    assert f"stopped after 7 iterations, log-likelihood {600 * model.lower_bound_:.3f}" in out
    assert re.fullmatch(r"clcluster: warning: .*converge.*\n", err)


def test_a_seed_repeats_and_is_the_default(run, result):
    run(*FIT, "-k", 8)
    run("gmm", "points.csv", "-k", 8, "--seed", 0, "-o", "same")
    run("gmm", "points.csv", "-k", 8, "--seed", 1, "-o", "other")
    assert result() == result("same/labels.csv") != result("other/labels.csv")


def test_fcs_is_compensated_by_all_channels_before_columns_are_chosen(run, result):
    signal = np.c_[150 * np.sinh(POINTS / 10), np.random.default_rng(1).uniform(0, 1e4, 600)]
    matrix = np.array([[1, 0.2, 0], [0.01, 1, 0.1], [0.5, 0.3, 1]])
    keywords = {"$P2S": "CD4", "$P3S": "NK1/1", "$P4S": "Live/Dead"}
    keywords["SPILL"] = ",".join(["3,FL1,FL2,FL3", *map(str, matrix.flat)])
    events = np.c_[np.arange(600), signal @ matrix]
    Path("tube.fcs").write_bytes(fcs_bytes(events, ["Time", "FL1", "FL2", "FL3"], keywords))
    common = ("gmm", "tube.fcs", "-k", 3, "--compensate", "--arcsinh", 150)

    out = run(*common, "-o", "out").out
    assert "Columns:    CD4 [FL1], NK1/1 [FL2]\nLeft out:   Time (time); Live/Dead (viability)\n" in out
    assert list(result()) == ["label", "confidence"]
    assert adjusted_rand_score(TRUTH, result()["label"]) == 1

    run(*common, "--columns", "nk1/1, FL1", "-o", "named")
    summary = result("named/summary.csv")
    assert list(summary)[3:] == ["median_NK1/1", "median_CD4"]
    assert sorted(map(float, summary["median_NK1/1"])) == pytest.approx([0, 0, 6], abs=0.05)


@pytest.mark.parametrize("columns", [['"x,1",y'], ["x,1", "--columns", "y"]])
def test_faults_in_unused_columns_do_not_matter(run, result, columns):
    rows = [f"r{n},{x},{y},{'oops' if n == 5 else n},{n or ''}" for n, (x, y) in enumerate(POINTS)]
    Path("odd.csv").write_text("\n".join(['label,"x,1",y,u,v', *rows]))
    status, out, _ = run("gmm", "odd.csv", "-k", 3, "-o", "out", "--columns", *columns)
    assert status == 0
    assert "u, v (not in --columns)" in out
    assert list(result()) == ["name", "label", "confidence"]


def test_a_collapse_names_the_files_columns(run):
    Path("flat.csv").write_text("height,stuck\n" + "".join(f"{x},5\n" for x in POINTS[:, 0]))
    status, _, err = run("gmm", "flat.csv", "-k", 2, "-o", "out")
    assert status == 0
    assert re.fullmatch(r"clcluster: warning: .*stuck.*\n", err)


def test_quiet_mentions_only_columns_that_were_chosen_for_the_user(run):
    status, out, err = run(*FIT, "-k", 3, "--quiet")
    assert (status, out) == (0, "")
    assert re.fullmatch(r"Columns: +x, y\nLeft out: .*\n", err)
    assert run(*FIT, "-k", 3, "--quiet", "--force", "--columns", "x,y") == (0, "", "")


def test_progress_shows_on_a_terminal_unless_quiet(run, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert run(*FIT, "-k", 3).err
    assert not run(*FIT, "-k", 3, "--force", "--quiet", "--columns", "x,y").err


def test_results_are_kept_without_force(run, result):
    Path("out").mkdir()
    Path("out/summary.csv").write_text("mine")
    assert run(*FIT, "-k", 3) == (
        1,
        "",
        "clcluster: error: out/summary.csv exists; use --force to replace it\n",
    )
    assert {path.name: path.read_text() for path in Path("out").iterdir()} == {"summary.csv": "mine"}
    assert run(*FIT, "-k", 3, "--force").status == 0
    assert len(result("out/summary.csv")["size"]) == 3


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("points.csv", 2, "Missing option '--components' / '-k'"),
        ("points.csv -k 0", 2, "'0' is neither a whole number above 0 nor auto"),
        ("points.csv -k 2 --metaclusters 3", 2, "--metaclusters 3 is more than the 2 components"),
        ("points.csv -k 2 --criterion bic", 2, "only go with -k auto"),
        ("points.csv -k 2 --arcsinh 0", 2, "0 is not a positive number"),
        ("points.csv -k 2 --seed -1", 2, "--seed"),
        ("points.csv -k 2 --tol nan", 2, "--tol"),
        ("points.csv -k 2 --covariance-type round", 2, "--covariance-type"),
        ("points.csv -k 601", 1, "600 rows, too few for 601 components"),
        ("points.csv -k 2 --columns x,z", 1, "points.csv: no column is named 'z'"),
        ("points.csv -k 2 --columns ,", 1, "--columns names no column"),
        ("points.csv -k 2 --compensate", 1, "only an FCS file carries a spillover matrix"),
        ("absent.csv -k 2", 1, "absent.csv: No such file"),
        ("gap.csv -k 2", 1, "gap.csv: line 3, column 'y': the value is missing"),
        ("word.csv -k 2", 1, "word.csv: line 3, column 'y': 'two' is not a plain number"),
        ("ids.csv -k 2", 1, "no column looks like a measurement: id (identifier); use --columns"),
        ("short.fcs -k 2", 1, "short.fcs: the file is cut short"),
        ("names.fcs -k 2 --compensate", 1, "$SPILLOVER has 0 numbers"),
    ],
)
def test_a_mistake_is_one_line_and_writes_nothing(run, arguments, status, message):
    Path("gap.csv").write_text("x,y\n1,2\n3,\n5,6\n")
    Path("word.csv").write_text("x,y\n1,2\n3,two\n5,6\n")
    Path("ids.csv").write_text("id\n4\n9\n")
    Path("short.fcs").write_bytes(fcs_bytes(POINTS)[:-100])
    Path("names.fcs").write_bytes(fcs_bytes(POINTS, keywords={"$SPILLOVER": "2,A,B"}))
    outcome = run("gmm", "-o", "out", *arguments.split())
    assert outcome.status == status
    assert re.fullmatch(rf"clcluster: error: .*{re.escape(message)}.*\n", outcome.err)
    assert not Path("out").exists()


def test_an_unknown_device_is_named(run):
    status, _, err = run(*FIT, "-k", 3, "--device", "abacus")
    assert status == 1
    assert re.match(r"clcluster: error: .*abacus", err)


@pytest.mark.parametrize("options", [("-k", 9), ("-k", "auto", "--metaclusters", 5, "--plot")])
def test_a_bayesian_mixture_drops_the_components_that_it_switches_off(run, result, options):
    status, out, err = run(*FIT, "--bayesian", *options)
    assert (status, err) == (0, "")
    assert re.search(r"3 components of \d+ left on.*converged after.*lower bound", out, re.DOTALL)
    assert result("out/summary.csv")["label"] == ["0", "1", "2"]
    assert adjusted_rand_score(TRUTH, result()["label"]) == 1
    assert run("predict", "out", "points.csv", "-o", "again").status == 0
    assert result("again/labels.csv")["label"] == result()["label"]

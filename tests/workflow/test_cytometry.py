"""What is done to cytometry files by default, and that it is done once."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import clcluster
from clcluster.io import arcsinh
from clcluster.workflow import read_study
from tests.cli.samples import MARKERS, SPILLOVER, cells, save_csv, save_fcs
from tests.io.fcs_files import fcs_bytes, integer_keywords, pack_integers

GROUPS, X = cells()
LINEAR = 150 * np.sinh(X)
GMM = ("gmm", "-k", 3)
FLAGS = [[], ["--compensate"], ["--compensate", "--arcsinh", 150], ["--spillover", "raw.fcs"]]

pytestmark = pytest.mark.usefixtures("run")  # for its empty folder


def export(path, values, prefix="", matrix=SPILLOVER):
    """An FCS file of these very values, which keeps the raw file's matrix."""
    keywords = {f"$P{n}S": marker for n, marker in enumerate(MARKERS.values(), 1)}
    keywords["SPILL"] = None if matrix is None else ",".join(["3", *MARKERS, *map(str, matrix.flat)])
    Path(path).write_bytes(fcs_bytes(values, [prefix + channel for channel in MARKERS], keywords))
    return path


def assert_same_results(one, other):
    assert pd.read_csv(f"{one}/labels.csv").label.equals(pd.read_csv(f"{other}/labels.csv").label)
    assert_allclose(pd.read_csv(f"{one}/summary.csv"), pd.read_csv(f"{other}/summary.csv"), atol=1e-4)


def test_a_raw_file_is_compensated_and_transformed_and_the_run_says_so_even_if_quiet(run):
    status, _, err = run(*GMM, save_fcs("raw.fcs", X), "-o", "out", "-q")
    assert status == 0
    assert "compensated by the file's own matrix; arcsinh(x / 150) for conventional cytometry\n" in err
    assert json.loads(Path("out/run.json").read_text())["steps"]["arcsinh"] == 150
    assert_allclose(read_study("raw.fcs").values, X, atol=1e-5)
    assert_allclose(clcluster.read_table("raw.fcs").values[:, 1:], LINEAR @ SPILLOVER, rtol=1e-6)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--no-compensate", np.arcsinh(LINEAR @ SPILLOVER / 150)),
        ("--arcsinh none", LINEAR),
        ("--arcsinh 5 --no-compensate", np.arcsinh(LINEAR @ SPILLOVER / 5)),
        ("--exclude CD4 --exclude Time,fl3", X[:, :1]),
    ],
)
def test_options_give_control(run, options, expected):
    assert run("som", save_fcs("raw.fcs", X), "--shape", "1x1", *options.split(), "-o", "out").status == 0
    assert_allclose(pd.read_csv("out/summary.csv").values[0, 3:], np.median(expected, axis=0), rtol=1e-4)


def signals(noise, bright, n_channels=3):
    rng = np.random.default_rng(0)
    return rng.normal(0, noise, (500, n_channels)) + (rng.random((500, n_channels)) < 0.3) * rng.normal(
        bright, bright / 9, (500, 1)
    )


DETECTORS = ["FL1-A", "FL2-A", "FL3-A"]
STORED_LOGARITHMS = np.random.default_rng(0).integers(1024, size=(500, 3))
LOGARITHMIC = integer_keywords((2, 2, 2)) | {
    f"$P{n}{key}": value for n in "123" for key, value in (("R", 1024), ("E", "4,1"))
}


@pytest.mark.parametrize(
    ("content", "cofactor", "kind"),
    [
        (fcs_bytes(abs(signals(0.5, 200)), ["Nd142Di", "Sm147Di", "Er170Di"]), 5, "mass"),
        (fcs_bytes(signals(900, 2e5), ["BV421-A", "PE-A", "APC-A"], {"$CYT": "Aurora"}), 6000, "spectral"),
        (fcs_bytes(signals(60, 2e4), DETECTORS), 150, "conventional"),
        (fcs_bytes(signals(2000, 1e6), DETECTORS), 2000, "conventional"),
        (fcs_bytes(signals(60, 2e4), DETECTORS, {f"$P{n}R": 1024 for n in "123"}), 150, "conventional"),
        (
            fcs_bytes(STORED_LOGARITHMS, DETECTORS, LOGARITHMIC, body=pack_integers(STORED_LOGARITHMS, (2, 2, 2))),
            5,
            "conventional",
        ),
    ],
    ids=["mass", "spectral", "digital", "noisy", "wrong range", "analogue"],
)
def test_the_cofactor_suits_the_instrument(content, cofactor, kind):
    Path("a.fcs").write_bytes(content)
    study = read_study("a.fcs")
    assert study.choices == [f"arcsinh(x / {cofactor}) for {kind} cytometry"]
    assert_allclose(study.values, np.arcsinh(clcluster.read_table("a.fcs").values / cofactor), rtol=1e-6)


def test_an_exported_table_of_raw_values_is_transformed_and_no_other_table_is():
    assert (
        read_study(
            save_csv("export.csv", LINEAR, "Comp-FITC-A :: CD3,Comp-PE-A :: CD4,Comp-APC-A :: CD8")
        ).preparation.arcsinh
        == 150
    )
    plain = read_study(save_csv("plain.csv", LINEAR, "comp_a,comp_b,c"))
    assert (plain.choices, plain.preparation.phrases) == ([], [])


@pytest.mark.parametrize("flags", FLAGS, ids=str)
@pytest.mark.parametrize(
    ("values", "prefix"), [(LINEAR, ""), (LINEAR, "FJComp-"), (X, "")], ids=["compensated", "so named", "transformed"]
)
def test_a_treated_file_gets_the_raw_files_results(run, values, prefix, flags):
    run(*GMM, save_fcs("raw.fcs", X), "-o", "raw")
    treated = export("treated.fcs", values, prefix)
    status, out, err = run(*GMM, treated, *flags, "-o", "fit")
    assert (status, "already" in out + err) == (0, True)
    assert_same_results("fit", "raw")
    assert run("predict", "raw", treated, *(flags if "--arcsinh" not in flags else []), "-o", "new").status == 0
    assert_same_results("new", "raw")


def test_a_model_of_a_compensated_file_compensates_a_raw_one(run):
    run(*GMM, export("done.fcs", LINEAR, "Comp-", matrix=None), "-o", "fit")
    assert run("predict", "fit", save_fcs("raw.fcs", X), "-o", "new").status == 0
    assert_same_results("new", "fit")


def test_a_raw_file_and_a_compensated_one_are_pooled():
    files = [save_fcs("raw.fcs", X), export("done.fcs", LINEAR, "Comp-")]
    for order in (files, files[::-1]):
        assert_allclose(read_study(order).values, np.r_[X, X], atol=1e-5)


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (lambda: export("b.fcs", X), "pooled"),
        (lambda: export("b.fcs", np.log10(LINEAR)), "pooled"),
        (lambda: export("b.fcs", LINEAR @ SPILLOVER, matrix=None), "--no-compensate"),
    ],
    ids=["arcsinh", "logarithms", "no matrix"],
)
def test_files_on_different_scales_are_not_pooled(run, other, message):
    files = [save_fcs("a.fcs", X), other()]
    for order in (files, files[::-1]):
        status, _, err = run(*GMM, *order, "-o", "out")
        assert (status, err.count("\n"), message in err) == (1, 1, True)
    assert not Path("out").exists()


def test_files_that_were_transformed_in_different_ways_are_told_apart(run):
    files = [export("a.fcs", X), export("b.fcs", np.log10(LINEAR) - 1)]
    for order in (files, files[::-1]):
        with pytest.raises(ValueError, match=r"another transform .* `arcsinh=None`"):
            read_study(order)
        assert len(read_study(order, arcsinh=None).values) == 400
    run(*GMM, "a.fcs", "-o", "fit")
    assert "another transform" in run("predict", "fit", "b.fcs", "-o", "out").err
    assert run("predict", "fit", export("sorted.fcs", X[GROUPS == 0]), "-o", "out").status == 0


def test_a_file_without_a_matrix_is_not_pooled_with_a_compensated_one():
    files = [export("a.fcs", LINEAR @ SPILLOVER, matrix=None), export("b.fcs", LINEAR, "Comp-", matrix=None)]
    for order in (files, files[::-1]):
        with pytest.raises(ValueError, match="`compensate=False`"):
            read_study(order)


def test_instruments_of_other_ranges_are_not_pooled_but_an_unstained_control_is():
    wide = {f"$P{n}R": 1 << 24 for n in "123"}
    for name, values, keywords in [("a", LINEAR, {}), ("wide", 64 * LINEAR, wide), ("control", LINEAR / 64, {})]:
        Path(name).write_bytes(fcs_bytes(values, list(MARKERS), keywords))
    for order in (slice(None), slice(None, None, -1)):
        with pytest.raises(ValueError, match="instrument's range"):
            read_study(["a", "wide"][order])
        assert len(read_study(["a", "control"][order]).values) == 400


def test_a_file_that_was_transformed_but_never_compensated_is_refused(run):
    faint = np.eye(3) + np.array([[0, 0.08, 0], [0, 0, 0.08], [0.08, 0, 0]])
    run(*GMM, save_fcs("a.fcs", X, faint), "-o", "fit")
    path = export("b.fcs", np.arcsinh(LINEAR @ faint / 150), matrix=faint)
    assert "transformed without having been compensated" in run("predict", "fit", path, "-o", "out").err
    with pytest.raises(ValueError, match="without having been compensated"):
        clcluster.load("fit/model.clcluster").predict(arcsinh(clcluster.read_table("a.fcs"), 150))


def test_a_model_of_uncompensated_events_refuses_compensated_ones(run):
    run(*GMM, save_fcs("a.fcs", X), "--no-compensate", "-o", "fit")
    assert (
        "it is compensated, and the input of the model was not"
        in run("predict", "fit", export("b.fcs", LINEAR), "-o", "b").err
    )
    assert run("predict", "fit", "a.fcs", "-o", "a").status == 0
    assert_same_results("a", "fit")


def test_a_cofactor_applies_to_the_channels_that_are_linear(run):
    Path("a.fcs").write_bytes(fcs_bytes(np.c_[LINEAR[:, 0], X[:, 1:]], ["FSC-A", "FL2", "FL3"]))
    with pytest.warns(UserWarning, match="FL2, FL3: the values are transformed already"):
        study = read_study("a.fcs", columns="FSC-A,FL2,FL3", arcsinh=150)
    assert_allclose(study.values, X, atol=1e-5)
    found = study.cluster(clcluster.GaussianMixture(3, random_state=0))
    assert (found.model.predict(clcluster.read_table("a.fcs")) == found.labels).all()


def test_a_model_of_an_array_takes_only_the_steps_that_are_given(run):
    rows = np.arcsinh(LINEAR @ SPILLOVER / 150)
    clcluster.save(model := clcluster.SOM((3, 3)).fit(rows), "model")
    assert run("predict", "model", save_fcs("a.fcs", X), "--arcsinh", 150, "-o", "out").status == 0
    assert (pd.read_csv("out/labels.csv").label == model.labels_).all()


@pytest.mark.parametrize(
    ("inputs", "options"), [("a.fcs", {"arcsinh": True}), ("a.fcs", {"arcsinh": [5, 5, 5]}), (pd.DataFrame(X), {})]
)
def test_arguments_of_the_wrong_kind(inputs, options):
    with pytest.raises((TypeError, ValueError), match="must be"):
        read_study(inputs, **options)


def test_tables_in_other_units_are_not_pooled_but_distant_ones_are():
    for order in (slice(None), slice(None, None, -1)):
        with pytest.raises(ValueError, match="cannot be pooled"):
            read_study([save_csv("m.csv", X), save_csv("mm.csv", 1000 * X)][order])
        assert len(read_study(["m.csv", save_csv("far.csv", X + 1000)][order]).values) == 400


@pytest.mark.parametrize(
    ("fitted", "new", "options", "message"),
    [
        (LINEAR @ SPILLOVER, np.log10(LINEAR), [], "transformed already, and its values do not show"),
        (LINEAR @ SPILLOVER, LINEAR @ SPILLOVER, ["--no-arcsinh"], "leave out --no-arcsinh"),
        (X, LINEAR @ SPILLOVER, [], "not on the scale that the model was fitted to"),
    ],
    ids=["another transform", "none", "raw for transformed"],
)
def test_predict_refuses_a_file_on_another_scale(run, fitted, new, options, message):
    run(*GMM, export("a.fcs", fitted), "-o", "fit")
    status, _, err = run("predict", "fit", export("b.fcs", new), *options, "-o", "out")
    assert (status, message in err) == (1, True)


def test_predict_labels_an_unstained_control_and_a_single_event(run):
    run(*GMM, save_fcs("a.fcs", X), "-o", "fit")
    unstained = np.random.default_rng(0).normal(1, 0.2, (2000, 3))
    for number, values in enumerate([unstained, X[:1]]):
        assert run("predict", "fit", save_fcs("b.fcs", values), "-o", number)[::2] == (0, "")


@pytest.mark.parametrize(
    ("content", "fault", "remedy"),
    [
        (
            fcs_bytes(LINEAR, list(MARKERS), {"SPILL": "2,FL1,FL9,1,0.1,0,1"}),
            "'FL9', which matches no",
            "--no-compensate",
        ),
        (fcs_bytes(np.c_[LINEAR[:, 0], X[:, 1:]], list(MARKERS)), "some channels look transformed", "--exclude FL1"),
    ],
    ids=["unusable matrix", "partly transformed"],
)
def test_what_the_values_do_not_settle_names_an_option(run, content, fault, remedy):
    Path("a.fcs").write_bytes(content)
    status, _, err = run("som", "a.fcs", "--shape", "2x2", "-o", "out")
    assert (status, fault in err, remedy.split()[0] in err) == (1, True, True)
    assert run("som", "a.fcs", "--shape", "2x2", *remedy.split(), "-o", "out").status == 0

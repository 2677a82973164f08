"""What all pictures share: kinds of input, names, refusals, and manners towards matplotlib."""

import runpy
import subprocess
import sys
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from sklearn.mixture import GaussianMixture

import clcluster
from clcluster import plot
from clcluster.io import Table
from tests.plot.drawn import matrix, render, ticks

ROOT = Path(__file__).parents[2]
VALUES = np.array([[1, 20], [3, 40], [5, 61], [7, 80]])


def mapped(path):
    np.save(path / "x.npy", VALUES.astype(">f4"))
    return np.load(path / "x.npy", mmap_mode="r")


@pytest.mark.parametrize(
    ("make", "names"),
    [
        (lambda _: VALUES.tolist(), ["column 0", "column 1"]),
        (lambda _: np.asfortranarray(VALUES, np.uint8), ["column 0", "column 1"]),
        (mapped, ["column 0", "column 1"]),
        (lambda _: pd.DataFrame({"id": list("wxyz"), "a": VALUES[:, 0], 5: pd.array(VALUES[:, 1])}), ["a", "5"]),
        (lambda _: Table(VALUES.astype(float), ["x", "y"]), ["x", "y"]),
    ],
    ids=["lists", "bytes by column", "memmap", "frame", "table"],
)
def test_kinds_of_table(ax, tmp_path, make, names):
    plot.heatmap(make(tmp_path), [0, 0, 1, 1], scale=False, ax=ax)
    assert matrix(ax).tolist() == [[2, 30], [6, 70.5]]
    assert ticks(ax.xaxis) == names
    other = plot.scatter(make(tmp_path), features=names[::-1], ax=ax.figure.add_subplot())
    assert other.collections[0].get_offsets().tolist() == VALUES[:, ::-1].tolist()


@pytest.mark.parametrize(
    ("labels", "names"),
    [
        (["M10", "M2", None, "M2"], ["M2", "M10", "unassigned"]),
        (np.array([10, 2, np.nan, 2]), ["2", "10", "unassigned"]),
        (np.array([10, 2, -1, 2], ">i2"), ["2", "10", "unassigned"]),
        (pd.Series(["b", "a", None, "a"], index=[3, 2, 1, 0]), ["a", "b", "unassigned"]),
        (pd.Categorical(["b", "a", None, "a"], ["unused", "b", "a"]), ["a", "b", "unassigned"]),
    ],
)
def test_kinds_of_label(ax, labels, names):
    plot.heatmap(VALUES, labels, scale=False, ax=ax)
    assert ticks(ax.yaxis) == names
    assert matrix(ax)[:, 0].tolist() == [5, 1, 5]


def test_a_model_finds_its_columns_by_name(ax, blobs):
    frame = pd.DataFrame(blobs[0], columns=list("abcd"))
    plot.scatter(frame, GaussianMixture().fit(frame[["d", "b"]]), ax=ax)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("d", "b")
    np.testing.assert_allclose(ax.patches[0].center, frame[["d", "b"]].mean())


@pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")
def test_names_are_never_formulas(ax):
    names = ["$\\nonsense$", "a\nb", "Ωж", "/a/very/long/path/to/the/files/of/sample_1.bam"]
    plot.heatmap(np.eye(4), names, names=names, ax=ax)
    plot.scatter(np.eye(4), labels=names, names=names, features=(0, 2), ax=ax.figure.add_subplot(331))
    render(ax)
    assert ticks(ax.xaxis) == ["\\$\\nonsense\\$", "a b", "Ωж", "/a/very/long/pa…/of/sample_1.bam"]


def test_a_letter_comes_from_another_font_or_is_spelled_out(ax):
    with pytest.warns(UserWarning, match="code points") as caught:  # noqa: PT031
        plot.heatmap(np.eye(2), [0, 1], names=["\N{SCRIPT SMALL G}", "x\U0010fffd"], ax=ax)
        render(ax)
    assert len(caught) == 1  # and none from matplotlib about a missing glyph
    assert ticks(ax.xaxis) == ["\N{SCRIPT SMALL G}", "x\\U0010fffd"]


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: plot.scatter(VALUES, labels=[0, 1]), "labels has 2 entries, where 4 are needed"),
        (lambda: plot.scatter(VALUES, labels=VALUES), "one-dimensional"),
        (lambda: plot.scatter(VALUES, labels=[0, "a", 1, 2]), "all numbers or all text"),
        (lambda: plot.scatter(VALUES, features=(0, 2)), "from 0 to 1, not 2"),
        (lambda: plot.scatter(VALUES, features=(0, 1, 0)), "one or two columns, not 3"),
        (lambda: plot.scatter(VALUES, features="CD5", names=["CD4", "x"]), "nearest names are CD4"),
        (lambda: plot.scatter(VALUES, names=["a"]), "names has 1 entries, and there are 2"),
        (lambda: plot.scatter(VALUES[:0]), "at least one of each"),
        (lambda: plot.scatter([["a"]]), "must hold numbers"),
        (lambda: plot.scatter(VALUES, [0, 0, 1, 1]), "as labels="),
        (lambda: plot.scatter(VALUES, GaussianMixture().fit(np.eye(3))), "model has 3 features, and X has 2"),
        (lambda: plot.scatter(VALUES, clcluster.GaussianMixture()), "needs a fitted model"),
        (lambda: plot.umatrix(clcluster.SOM()), "needs a fitted model with codebook_"),
        (lambda: plot.criterion(clcluster.GaussianMixture()), "needs a fitted model with scores_"),
    ],
)
def test_a_mistake_is_named_and_opens_no_figure(draw, message):
    before = pyplot.get_fignums()
    with pytest.raises(ValueError, match=message):
        draw()
    assert pyplot.get_fignums() == before


def test_without_axes_there_is_a_new_figure_and_no_new_setting():
    pyplot.switch_backend("agg")
    settings, earlier = dict(matplotlib.rcParams), pyplot.figure()
    ax = plot.heatmap(VALUES, [0, 0, 1, 1])
    assert ax.figure is pyplot.gcf()
    assert not earlier.axes
    assert dict(matplotlib.rcParams) == settings
    pyplot.close("all")


@pytest.mark.thorough
def test_matplotlib_is_optional_and_pyplot_is_never_loaded_for_given_axes():
    script = """
import sys
sys.modules["matplotlib"] = None
import clcluster
from clcluster.cli import pictures
assert "plot" not in clcluster.__all__
for attempt, kind in [(lambda: clcluster.plot, ImportError), (pictures.require, ValueError)]:
    try:
        attempt()
    except kind as error:
        print(error)
del sys.modules["matplotlib"]

import io, matplotlib, numpy
settings = matplotlib.rcParams.copy()
study = clcluster.workflow.read_study(clcluster.io.Table(numpy.eye(3), list("abc")))
for write in study.cluster(clcluster.KMeans(2)).files(plot=True).values():
    write(io.BytesIO())
print("matplotlib.pyplot" in sys.modules, dict.__eq__(settings, matplotlib.rcParams))
"""
    lines = subprocess.run([sys.executable, "-c", script], cwd=ROOT, stdout=subprocess.PIPE, text=True, check=True)
    *errors, manners = lines.stdout.splitlines()
    assert ["plot extra" in error for error in errors] == [True, True]
    assert manners == "False True"


@pytest.mark.shared
def test_the_manuals_pictures_can_be_drawn(shared, tmp_path, monkeypatch):
    runpy.run_path(str(ROOT / "docs/images/draw.py"))["main"](shared / "data", tmp_path)
    sweeps = sorted(map(str, ROOT.glob("docs/sweep/*.json")))
    monkeypatch.setattr("sys.argv", ["chart", *sweeps, "--out", str(tmp_path / "sweep.png")])
    runpy.run_path(str(ROOT / "benchmarks/chart.py"))["main"]()
    assert {path.name for path in tmp_path.iterdir()} == {path.name for path in ROOT.glob("docs/images/*.png")}

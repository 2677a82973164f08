"""Files that are written side by side, and pictures that helpers paint."""

import io
import threading
import time
from pathlib import Path

import pyarrow.csv
import pyarrow.parquet
import pytest

from clcluster.io.folders import Destination
from clcluster.workflow.drawing import Painters, PictureWriter, drawing
from tests.study import tubes


@pytest.fixture
def painters():
    """Two, which are both free."""
    some = Painters(2)
    assert all([some._idle.acquire(timeout=120), some._idle.acquire(timeout=120)])
    some._idle.release(2)
    yield some
    some.close()


def content_of(write):
    write(file := io.BytesIO())
    return file.getvalue()


@pytest.mark.thorough
def test_a_helper_paints_every_picture_as_this_process_does(kinds, painters, monkeypatch):
    files = tubes.clustered().with_comparison("group", "mouse").with_umap().files(plot=True)
    offers, offer = [], painters.offer
    monkeypatch.setattr(painters, "offer", lambda figure: offers.append(offer(figure)) or offers[-1])
    pictures = {name: write for name, write in files.items() if name.endswith(".png")}
    assert len(pictures) >= 10
    for name, write in pictures.items():
        with drawing({name: write}, painters) as drawn:
            assert content_of(drawn[name]) == offers[-1].result() == content_of(write), name


def test_a_picture_that_a_helper_cannot_paint_is_painted_here(painters):
    def unpicklable(ax):
        ax.xaxis.set_major_formatter(lambda x, _: "x")

    files = {"a.png": PictureWriter(unpicklable), "b.png": PictureWriter(lambda ax: ax.set_title("\U00013000"))}
    with pytest.warns(UserWarning, match="Glyph"), drawing(files, painters) as drawn:
        assert [content_of(write)[:4] for write in drawn.values()] == [b"\x89PNG"] * 2


@pytest.mark.parametrize("failing", ["first", "second"])
def test_a_failure_waits_for_the_other_writers_and_leaves_nothing(failing, tmp_path):
    begun, finished = threading.Event(), []

    def slow(file):
        begun.set()
        time.sleep(0.1)
        finished.append(file.write(b"late"))

    def fail(file):
        begun.wait()
        raise ValueError("no room")

    files = {"first": lambda file: None, "second": lambda file: None, failing: fail, "third": slow, "last": print}
    with pytest.raises(ValueError, match="no room"):
        Destination(tmp_path / "out").write(files)
    assert list(tmp_path.iterdir()) == []
    assert finished == [4]


def test_labels_as_parquet(kinds, run):
    Path("tubes/m1_control.fcs").rename("tubes/=1+1.fcs")
    command = [
        "som",
        *sorted(map(str, Path("tubes").glob("*.fcs"))),
        "--shape",
        "2x2",
        "--gate",
        "FSC-A>2e4",
        "-o",
        "out",
    ]
    assert run(*command, "--write-parquet").status == 0
    table, as_text = pyarrow.parquet.read_table("out/labels.parquet"), pyarrow.csv.read_csv("out/labels.csv")
    assert table.column_names == as_text.column_names == ["file", "label", "dropped"]
    assert table["label"].to_pylist() == as_text["label"].to_pylist()
    assert (table["file"][0].as_py(), as_text["file"][0].as_py()) == ("=1+1.fcs", "'=1+1.fcs")
    assert run(*command, "--force").status == 0
    assert not Path("out/labels.parquet").exists()

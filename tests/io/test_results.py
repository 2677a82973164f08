import csv
import io
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

from clcluster.io.folders import Destination
from clcluster.io.results import csv_writer, table_of

LABELS = {"labels.csv": csv_writer(table_of([("label", np.array([2, 0]))]))}


def test_plain_columns_are_not_quoted(tmp_path):
    columns = [("name", ["a", "é"]), ("label", np.array([2, 0])), ("share", np.array([0.1, 0.5], "f4"))]
    Destination(tmp_path / "new" / "folder").write({"t.csv": csv_writer(table_of(columns))})
    assert (tmp_path / "new/folder/t.csv").read_bytes().decode() == "name,label,share\na,2,0.1\né,0,0.5\n"


def test_awkward_names_survive_and_formulas_stay_text(tmp_path):
    names = ['a,"b"', "two\nlines", "=1+1", "@x", "-x", "+x", "-5", "007"]
    Destination(tmp_path).write({"t.csv": csv_writer(table_of([("=a,b", names)]))})
    with (tmp_path / "t.csv").open(newline="") as file:
        cells = [cell for (cell,) in csv.reader(file)]
    assert cells == ["'=a,b", 'a,"b"', "two\nlines", "'=1+1", "'@x", "'-x", "'+x", "-5", "007"]


def test_replacing_needs_force(tmp_path):
    (tmp_path / "labels.csv").write_text("old")
    with pytest.raises(ValueError, match="exists; use `force=True`"):
        Destination(tmp_path).write(LABELS)
    assert (tmp_path / "labels.csv").read_text() == "old"
    Destination(tmp_path, force=True).write(LABELS)
    assert (tmp_path / "labels.csv").read_text() == "label\n2\n0\n"


def test_the_input_is_never_replaced(tmp_path, save):
    with pytest.raises(ValueError, match="is the input"):
        Destination(tmp_path, force=True, inputs=[save("1\n", "labels.csv")]).check(LABELS)


def test_a_file_or_folder_in_the_way(tmp_path, save):
    with pytest.raises(ValueError, match="is not a folder"):
        Destination(save("") / "below").check(LABELS)
    (tmp_path / "labels.csv").mkdir()
    with pytest.raises(ValueError, match="is a folder"):
        Destination(tmp_path, force=True).check(LABELS)


def test_an_interrupted_write_changes_nothing(tmp_path):
    def interrupted(file):
        file.write(b"half")
        raise KeyboardInterrupt

    (tmp_path / "labels.csv").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        Destination(tmp_path, force=True).write({**LABELS, "summary.csv": interrupted})
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"labels.csv": "old"}


@pytest.mark.parametrize("failure", [PermissionError(13, "In use"), KeyboardInterrupt()], ids=repr)
@pytest.mark.parametrize("step", range(6))
def test_a_failure_among_the_renamings_puts_everything_back(tmp_path, monkeypatch, failure, step):
    before = {"labels.csv": "old labels", "points.csv": "old points", "run.json": "old record"}
    for name, text in before.items():
        (tmp_path / name).write_text(text)
    steps, rename = iter(range(100)), Path.replace

    def failing(source, target):
        if next(steps) == step:
            raise failure
        return rename(source, target)

    monkeypatch.setattr(Path, "replace", failing)
    files = dict.fromkeys(["labels.csv", "new.csv", "run.json"], LABELS["labels.csv"])
    with pytest.raises(type(failure)):
        Destination(tmp_path, force=True).write(files, remove=["points.csv"])
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == before


def test_a_table_in_pieces_with_empty_cells(tmp_path):
    rows = np.arange(300_000)  # more than one piece
    columns = [("a", rows), ("b", np.ma.masked_array(rows + 0.5, rows % 2))]
    Destination(tmp_path).write({"t.csv": csv_writer(table_of(columns))})
    assert (tmp_path / "t.csv").read_text().splitlines() == ["a,b", *(f"{n},{'' if n % 2 else n + 0.5}" for n in rows)]


@pytest.mark.parametrize("names", [["a.fcs", "=b", "é\x0b\x85"], ["a,b", "c\nd", ""]], ids=["plain", "quoted"])
def test_many_rows_of_few_labels_keep_their_order(names, monkeypatch):
    monkeypatch.setattr("clcluster.io.results._CELLS_AT_ONCE", 40_000)
    rng = np.random.default_rng(0)
    files, labels = (
        np.sort(rng.integers(3, size=25_000, dtype=np.int8)),
        rng.choice([-100, 100], 25_000).astype(np.int8),
    )
    large = 2**62 + rng.integers(2, size=25_000)
    table = table_of([("file", pa.DictionaryArray.from_arrays(files, names)), ("label", labels), ("large", large)])
    csv_writer(table)(file := io.BytesIO())
    _, *rows = csv.reader(io.StringIO(file.getvalue().decode(), newline=""))
    texts = [name.replace("=", "'=") for name in names]
    assert rows == [[texts[n], str(label), str(one)] for n, label, one in zip(files, labels, large, strict=True)]

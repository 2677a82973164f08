import csv

import numpy as np
import pytest

from clcluster.io.results import Destination, csv_writer

LABELS = {"labels.csv": csv_writer([("label", np.array([2, 0]))])}


def test_plain_columns_are_not_quoted(tmp_path):
    columns = [("name", ["a", "é"]), ("label", np.array([2, 0])), ("share", np.array([0.1, 0.5], "f4"))]
    Destination(tmp_path / "new" / "folder").write({"t.csv": csv_writer(columns)})
    assert (tmp_path / "new/folder/t.csv").read_bytes().decode() == "name,label,share\na,2,0.1\né,0,0.5\n"


def test_awkward_names_survive_and_formulas_stay_text(tmp_path):
    names = ['a,"b"', "two\nlines", "=1+1", "@x", "-x", "+x", "-5", "007"]
    Destination(tmp_path).write({"t.csv": csv_writer([("=a,b", names)])})
    with (tmp_path / "t.csv").open(newline="") as file:
        cells = [cell for (cell,) in csv.reader(file)]
    assert cells == ["'=a,b", 'a,"b"', "two\nlines", "'=1+1", "'@x", "'-x", "'+x", "-5", "007"]


def test_replacing_needs_force(tmp_path):
    (tmp_path / "labels.csv").write_text("old")
    with pytest.raises(ValueError, match="exists; use --force"):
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

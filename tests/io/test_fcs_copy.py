from pathlib import Path

import flowio
import numpy as np
import pytest

from clcluster import read_table
from clcluster.io import compensate, margin_events
from clcluster.io.fcs.writer import fcs_writer
from tests.io.fcs_files import copy_of, fcs_bytes, integer_keywords, pack_integers

pytestmark = pytest.mark.filterwarnings("error")

ROWS = [[0, 200], [256, 6], [1023, 16]]
KEYWORDS = {"$SPILLOVER": "2,A,B,1,0.25,0,1", "$P1S": "NK1/1", "$P2S": "IFN-\u03b3", "$P2G": 2, "Note": "a|b"}


def integers(widths):
    keywords = KEYWORDS | integer_keywords(widths) | {"$P1E": "4,0", "$P1R": 1024}
    return fcs_bytes(ROWS, keywords=keywords, body=pack_integers(ROWS, widths), version="2.0")


ORIGINALS = {
    "floats": fcs_bytes(ROWS, keywords=KEYWORDS, raw_text=b"Empty//", supplement=b"/Later/7/"),
    "every delimiter in use": fcs_bytes(ROWS, keywords=KEYWORDS | {"All": "x/|\f!~x"}),
    "logarithmic integers": integers((2, 2)),
    "mixed widths": integers((3, 1)),
    "long integers": integers((8, 8)),
}


@pytest.mark.parametrize("kind", ORIGINALS)
@pytest.mark.parametrize("added", [[2, 0, 1], [-1, 0, 1], [0.5, 0.25, 1], [70_000, 2**24 + 1, 0]], ids=str)
def test_both_readers_find_the_original_and_the_new_channel(save, tmp_path, kind, added):
    original = read_table(save(ORIGINALS[kind]))
    copy = copy_of(tmp_path / "input", tmp_path, {"cluster": added})
    ours, theirs = read_table(copy), flowio.FlowData(str(copy))
    assert ours.columns == theirs.pnn_labels == ["A", "B", "cluster"]
    assert ours.markers[:2] == theirs.pns_labels[:2] == ["NK1/1", "IFN-\u03b3"]
    for values in (ours.values, theirs.as_array()):
        np.testing.assert_allclose(values[:, :2], original.values, rtol=1e-7)
        assert values[:, 2].tolist() == added
    np.testing.assert_allclose(compensate(ours).values[:, :2], compensate(original).values, rtol=1e-6)
    assert theirs.text["spillover"] == KEYWORDS["$SPILLOVER"]
    assert all(ours.keywords[key] == value for key, value in original.keywords.items() if key[0] != "$")
    assert not margin_events(ours, [2]).any()


def test_integers_stay_as_stored(save, tmp_path):
    copy = flowio.FlowData(str(copy_of(save(integers((2, 2))), tmp_path, {"cluster": [1, 2, 3]})))
    assert (copy.data_type, copy.as_array(preprocess=False)[:, :2].tolist()) == ("I", ROWS)


def test_many_events_and_a_name_that_is_taken(save, tmp_path):
    rows = np.arange(600_000).reshape(-1, 2)
    table = read_table(copy_of(save(fcs_bytes(rows)), tmp_path, {"A": rows[:, 0] % 9, "p": rows[:, 1]}))
    assert table.columns == ["A", "B", "A_2", "p"]
    assert np.array_equal(table.values, np.column_stack([rows, rows[:, 0] % 9, rows[:, 1]]))


def test_faults_are_found_before_anything_is_written(save):
    with pytest.raises(ValueError, match="has 3 events, but 'cluster' has 2"):
        fcs_writer(save(fcs_bytes(ROWS)), {"cluster": [1, 2]})
    with pytest.raises(ValueError, match="not an FCS file"):
        fcs_writer(save("x\n1\n"), {"cluster": [1]})
    with pytest.raises(ValueError, match="standard input: a pipe can be read only once"):
        fcs_writer(Path("-"), {"cluster": [1]})


def test_keywords_keep_their_case_and_their_delimiters(save, tmp_path):
    keywords = {"flowCore_$P1Rmax": 4, "transformation": "applied", "FITC/PE ratio": 2}
    content = copy_of(save(fcs_bytes(ROWS, keywords=keywords, supplement=b"/Later/7/")), tmp_path, {}).read_bytes()
    assert b"|flowCore_$P1Rmax|4|transformation|applied|FITC/PE ratio|2|" in content
    assert b"|Later|7|" in content


@pytest.mark.parametrize("limit", [None, 0, "unknown"])
def test_every_channel_gets_a_range(save, tmp_path, limit):
    copy = read_table(copy_of(save(fcs_bytes(ROWS, keywords={"$P1R": limit})), tmp_path, {"cluster": [1, 2, 3]}))
    assert [copy.keywords[f"$P{n}R"] for n in (1, 2, 3)] == ["1025", "262144", "5"]
    assert not margin_events(copy).any()


def test_floats_are_not_called_logarithmic(save, tmp_path):
    rows = [[100, 9000], [410, 520]]
    keywords = {"$P1E": "4,0", "$P1R": 1024, "$P1G": 2, "$P2E": "4,1", "$P2R": 1024}
    path = copy_of(save(fcs_bytes(rows, keywords=keywords)), tmp_path, {"cluster": [1, 2]})
    copy = read_table(path)
    assert copy.values[:, :2].tolist() == flowio.FlowData(str(path)).as_array()[:, :2].tolist() == rows
    assert [copy.keywords[key] for key in ("$P1E", "$P2E", "$P1R", "$P2R")] == ["0,0", "0,0", "1024", "9002"]

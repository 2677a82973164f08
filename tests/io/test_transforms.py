import numpy as np
import pytest

from clcluster.io import arcsinh, compensate, margin_events
from tests.io.fcs_files import fcs_bytes, integer_keywords, pack_integers

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize(
    "keywords",
    [
        {"$SPILLOVER": "2,A,B,1,0.25,0,1"},
        {"SPILL": "2, A, B, 1, 0.25, 0, 1,"},
        {"$SPILL": "2,B,A,1,0,0.25,1"},
        {"spillover": "2,1,2,1,0.25,0,1"},
        {"$SPILLOVER": "2,1,2,1,000,0,250,0,000,1,000"},
        {"$SPILLOVER": "2,A,B", "SPILL": "2,A,B,1,0.25,0,1"},
    ],
)
def test_spellings_of_one_matrix(read, keywords):
    table = read(fcs_bytes([[8, 6, 5]], ["A", "B", "C"], keywords))
    assert compensate(table).values.tolist() == [[8, 4, 5]]
    assert table.values.tolist() == [[8, 6, 5]]


def test_compensation_recovers_the_true_signals(read):
    true = np.random.default_rng(0).uniform(0, 1000, (70_000, 3))
    matrix = np.array([[1, 0.3, 0.02], [0.1, 1, 0.4], [0, 0.05, 1]])
    keywords = {"SPILL": ",".join(["3,A,B,C", *map(str, matrix.flat)])}
    table = read(fcs_bytes(true @ matrix, ["A", "B", "C"], keywords))
    np.testing.assert_allclose(compensate(table).values, true, atol=1e-3)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({}, r"there is no \$SPILLOVER"),
        ({"$SPILLOVER": "2,A,B"}, r"\$SPILLOVER has 0 numbers, where 2 channels need 4"),
        ({"SPILL": "2,A,B,1,0,25,0,1"}, "SPILL has 5 numbers"),
        ({"SPILL": "none"}, "does not begin with a number"),
        ({"SPILL": "2,A,Z,1,0,0,1"}, "'Z', which matches no channels"),
        ({"SPILL": "2,1,3,1,0,0,1"}, "'3', which matches no channels"),
        ({"SPILL": "2,A,A,1,0,0,1"}, "'A' twice"),
        ({"SPILL": "2,A,B,1,x,0,1"}, "not a number"),
        ({"SPILL": "2,A,B,1,1,1,1"}, "no inverse"),
        ({"SPILL": "2,A,B,0,0,0,0"}, "no inverse"),
        ({"SPILL": "2,A,B,0,1,1,0"}, "diagonal"),
        ({"$COMP": "2,1,0,0,1"}, r"only matrix is \$COMP"),
    ],
)
def test_unusable_matrices(read, keywords, message):
    table = read(fcs_bytes([[8, 6]], keywords=keywords))
    with pytest.raises(ValueError, match=f"cannot compensate: .*{message}"):
        compensate(table)


def test_a_missing_value_is_located_before_it_spreads(read):
    with pytest.raises(ValueError, match="event 2, column 'B'"):
        compensate(read(fcs_bytes([[1, 2], [3, np.nan]], keywords={"SPILL": "2,A,B,1,0.1,0.1,1"})))


def test_saturated_floats(read):
    rows = [[262143, 4.2, 262143], [262142, 4.2, 262143], [-5, 5, 0], [0, 0, 0]]
    table = read(fcs_bytes(rows, ["A", "logicle", "Time"], {"$P2R": 5, "$P1G": 3}))
    assert margin_events(table).tolist() == [True, False, True, False]
    assert (
        margin_events(table, [1, 2]).tolist() == margin_events(table.take([1])).tolist() == [False, False, True, False]
    )


def test_saturated_integers_on_a_logarithmic_scale(read):
    rows = [[1023, 0], [1022, 254], [0, 255]] * 50
    keywords = integer_keywords((2, 1)) | {"$P1R": 1024, "$P1E": "4.5,0.3", "$P2R": 1024}
    table = read(fcs_bytes(rows, keywords=keywords, body=pack_integers(rows, (2, 1))))
    assert margin_events(table).tolist() == [True, False, True] * 50


def test_saturation_is_unknown_once_values_are_changed(read):
    table = read(fcs_bytes([[8, 6]], keywords={"SPILL": "2,A,B,1,0.25,0,1"}))
    for other in (compensate(table), arcsinh(table, 5), read("x\n1\n")):
        with pytest.raises(ValueError, match="only in an FCS file, before"):
            margin_events(other)


def test_a_cofactor_for_each_column(read):
    table = read(fcs_bytes([[5, 300, 7]], ["A", "B", "C"]))
    values = arcsinh(table, [5, 150, None]).values
    np.testing.assert_allclose(values, [[0.881373587, 1.443635475, 7]], rtol=1e-6)
    assert values.dtype == np.float32
    with pytest.raises(ValueError, match="2 arcsinh cofactors for 3 columns"):
        arcsinh(table, np.array([5, 150]))


def test_arcsinh(read):
    table = read("x,y\n-150,0\n150,300\n")
    np.testing.assert_allclose(arcsinh(table, 150).values, [[-0.881373587, 0], [0.881373587, 1.443635475]])
    for cofactor in (0, -5, np.nan, np.inf):
        with pytest.raises(ValueError, match="positive number"):
            arcsinh(table, cofactor)

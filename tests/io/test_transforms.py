import numpy as np
import pytest

from clcluster.io import arcsinh, compensate
from tests.io.fcs_files import fcs_bytes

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


def test_transformed_channels_draw_a_warning(read):
    table = read(fcs_bytes(np.full((100, 2), 4.5), keywords={"SPILL": "2,A,B,1,0.1,0.1,1"}))
    with pytest.warns(UserWarning, match="already transformed"):
        compensate(table)


def test_arcsinh(read):
    table = read("x,y\n-150,0\n150,300\n")
    np.testing.assert_allclose(arcsinh(table, 150).values, [[-0.881373587, 0], [0.881373587, 1.443635475]])
    for cofactor in (0, -5, np.nan, np.inf):
        with pytest.raises(ValueError, match="positive number"):
            arcsinh(table, cofactor)

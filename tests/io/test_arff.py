import gzip

import numpy as np
import pytest

pytestmark = pytest.mark.filterwarnings("error")

HEAD = """% three points
@RELATION 'some points'

@attribute x REAL
@ATTRIBUTE\t'y (\\'mm\\')'\tnumeric % a note
@attribute kind{1,'b, c'}
@data
"""
ROWS = "1.5,0,1\n0,?,'b, c'\n3,4e2,1\n"

SAVED_OTHERWISE = {
    "plain": HEAD + ROWS,
    "crlf, with a byte-order mark": (HEAD + ROWS + "\n").replace("\n", "\r\n").encode("utf-8-sig"),
    "gzip": gzip.compress((HEAD + ROWS).encode()),
    "comments": HEAD + '%\n1.5, 0, 1 % it\'s first\n\n0,?,"b, c"\n3,4e2,1\n%',
    "spaces": HEAD + "1.5 0 1\n0\t?\t'b, c'\n3  4e2 1\n",
    "sparse": HEAD + "{0 1.5}\n{1 ?, 2 'b, c'}\n{0 3,1 4e2}\n",
}


@pytest.mark.parametrize("form", SAVED_OTHERWISE)
def test_one_table_however_it_is_saved(read, form):
    table = read(SAVED_OTHERWISE[form])
    np.testing.assert_array_equal(table.values, [[1.5, 0], [0, np.nan], [3, 400]])
    assert (table.columns, table.index, table.left_out) == (["x", "y ('mm')"], None, [("kind", "nominal")])
    assert table.text("kind") == ["1", "b, c", "1"]


def test_a_string_attribute_names_the_rows(read):
    table = read("@relation r\n@attribute who string\n@attribute x integer\n@data\n007,1\n'#8',2\n")
    assert (table.values.tolist(), table.index) == ([[1], [2]], ["007", "#8"])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("3,4e2", "3,many", "line 10, column .*'many'"),
        ("1.5,0,1", "1.5,0", "line 8 has 2 fields"),
        ("1.5,0,1", "1.5,0,1,{5}", "line 8 gives its row a weight"),
        ("1.5,0,1", "{3 1}", "line 8 is not a sparse row of 3"),
        ("x REAL", "x relational", "line 4: an attribute of type 'relational'"),
        ("@data\n", "", "line 7 is not of the form @attribute"),
        ("@data\n" + ROWS, "", "no @data"),
        (ROWS, "", "no rows"),
    ],
)
def test_faults_are_named(read, old, new, message):
    with pytest.raises(ValueError, match=message):
        read((HEAD + ROWS).replace(old, new))

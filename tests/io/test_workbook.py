import datetime
import re

import numpy as np
import pytest

from tests.io.table_files import members, xlsx_bytes, zip_bytes

pytestmark = pytest.mark.filterwarnings("error")

CLEAN = [["id", "x", "µ"], ["007", 1.5, -20], ["1e5", 0.1 + 0.25, 1400], ['a "b"', 1e-30, 7]]
VALUES = [row[1:] for row in CLEAN[1:]]

SAVED_OTHERWISE = {
    "clean": {"Data": CLEAN},
    "away from the corner": {"Data": [[], [], *([None, None, *row] for row in CLEAN)]},
    "numbers as text": {"Data": [[str(cell) for cell in row] for row in CLEAN]},
    "a decimal comma as text": {"Data": [CLEAN[0], ["007", "1,5", -20], *CLEAN[2:]]},
    "dates and notes": {"Data": [[*CLEAN[0], "day"], *([*row, datetime.date(2024, 1, 2)] for row in CLEAN[1:])]},
    "after notes": {"Empty": [], "Notes": [["Read me"]], "Data": CLEAN},
    "after a hidden sheet": {"Old": [["x"], [1]], "Data": CLEAN, "hidden": ["Old"]},
}


@pytest.mark.parametrize("form", SAVED_OTHERWISE)
def test_one_table_however_it_is_saved(read, form):
    table = read(xlsx_bytes(**SAVED_OTHERWISE[form]))
    assert (table.values.tolist(), table.columns, table.index) == (VALUES, ["x", "µ"], ["007", "1e5", 'a "b"'])


def test_titles_and_empty_rows_are_announced_by_row_number(read):
    rows = [["Plate 7"], [], ["id", "x\n(mm)", "µ"], CLEAN[1], [], *CLEAN[2:]]
    with pytest.warns(UserWarning, match="above line 3 is taken for a title|empty row on line 5") as caught:
        table = read(xlsx_bytes(Data=rows))
    assert (len(caught), table.values.tolist(), table.columns) == (2, VALUES, ["x (mm)", "µ"])
    assert table.locate(2) == "line 7"


def test_an_error_cell_is_read_as_in_a_text_file(read):
    with pytest.raises(ValueError, match="line 5, column 'x': '#DIV/0!' is not"):
        read(xlsx_bytes(Data=[*CLEAN, ["d", "#DIV/0!", 1]]))
    table = read(xlsx_bytes(Data=[["x", "y"], [1, 2], ["#N/A", "#N/A"]]))
    np.testing.assert_array_equal(table.values, [[1, 2], [np.nan, np.nan]])


@pytest.mark.parametrize("error", ["#REF!", "#SPILL!", "#BLOCKED!"])
def test_a_formula_that_failed(read, error):
    with pytest.raises(ValueError, match=f"line 5, column 'x': '{error}' is not"):
        read(with_formula(b' t="e"><f>B2</f><v>%s</v>' % error.encode()))


def with_formula(cell):
    """A workbook that asks to be calculated, with this XML for B5."""
    parts = members(xlsx_bytes(Data=[*CLEAN, ["d", "=B2", 1]]))
    sheet = "xl/worksheets/sheet1.xml"
    return zip_bytes(parts | {sheet: re.sub(rb'<c r="B5".*?</c>', b'<c r="B5"%s</c>' % cell, parts[sheet])})


@pytest.mark.parametrize("saved", [b"", b"<v/>", b"<v></v>", b"<v>0</v>"])
def test_a_formula_that_was_never_calculated(read, saved):
    with (
        pytest.warns(UserWarning, match="never calculated, the first on line 5"),
        pytest.raises(ValueError, match="line 5, column 'x': '#UNCALCULATED!'"),
    ):
        read(with_formula(b"><f>B2</f>" + saved))


def test_a_whole_column_that_was_never_calculated_is_not_left_out(read):
    with pytest.warns(UserWarning, match="never calculated"), pytest.raises(ValueError, match="line 2, column 'y'"):
        read(xlsx_bytes(Data=[["x", "y"], [1, "=A2*2"], [3, "=A3*2"]]))


@pytest.mark.parametrize(("cell", "value"), [(b"><f>B2</f><v>1.5</v>", 1.5), (b' t="str"><f>""</f><v></v>', np.nan)])
def test_a_formula_has_its_saved_value(read, cell, value):
    np.testing.assert_array_equal(read(with_formula(cell)).values[-1], [value, 1])


def test_names_are_as_the_sheet_shows_them(read):
    table = read(xlsx_bytes(Data=[["# remark"], ["# well", "x"], ["# 5", 1], [True, 2], ["#NAME?", 3]]))
    assert (table.index_name, table.index) == ("# well", ["# 5", "TRUE", "#NAME?"])


def test_true_numbers_raise_no_doubt_about_thousands(read):
    assert read(xlsx_bytes(Data=[["x", "y"], [1.234, 5], [987, 6]])).values.tolist() == [[1.234, 5], [987, 6]]


def test_a_choice_of_sheets(read):
    small = [["x"], [5]]
    with pytest.warns(UserWarning, match="only the first sheet is read, but 'Data', 'Means' hold numbers"):
        assert read(xlsx_bytes(Data=CLEAN, Means=small)).values.tolist() == VALUES
    with pytest.raises(ValueError, match="'Plate1', 'Plate2' hold numbers; choose with `sheet=`"):
        read(xlsx_bytes(Plate1=CLEAN, Plate2=CLEAN[:-1]))
    content = xlsx_bytes(Cover=small, Data=CLEAN)
    with pytest.raises(ValueError, match="'Cover', 'Data' hold numbers; choose with `sheet=`"):
        read(content)
    assert read(content, sheet="data").values.tolist() == read(content, sheet="2").values.tolist() == VALUES
    with pytest.raises(ValueError, match="no sheet is named 'Raw'; there are Cover, Data"):
        read(content, sheet="Raw")


def test_an_expression_format_in_a_workbook(read):
    table = read(xlsx_bytes(Data=[["#1.2"], [1, 2], ["Name", "Description", "a", "b"], [780, 11, 1.5, 2]]))
    assert (table.values.tolist(), table.index) == ([[1.5, 2]], ["780"])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (xlsx_bytes(Data=[*CLEAN, ["d", datetime.date(2024, 5, 1), 1]]), "line 5, column 'x': '2024-05-01'"),
        (xlsx_bytes(Data=[]), "the workbook is empty"),
        (xlsx_bytes(Data=CLEAN)[:-30], "damaged or cut short"),
        (zip_bytes({"a.csv": "x\n1\n"}), "no xlsx workbook; unpack it"),
    ],
)
def test_faults_are_named(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)

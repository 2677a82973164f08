import gzip
import io
import os
import pickle
from threading import Thread

import numpy as np
import pytest

from clcluster import read_table
from clcluster.io import Hints
from clcluster.io.heuristics import IOHeuristics
from clcluster.io.reader import read_unchecked

pytestmark = pytest.mark.filterwarnings("error")

CLEAN = "name,x,µ\nAnné,1.5,-20\nb,2.25,1400\nc,0.125,7\n"
VALUES = [[1.5, -20], [2.25, 1400], [0.125, 7]]

SAVED_OTHERWISE = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "bars": CLEAN.replace(",", "|"),
    "aligned": CLEAN.replace(",", "   ").replace("\nb", "\n  b"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": 'name,x,µ\nAnné,"1,5",-20\nb,"2,25",1400\nc,"0,125",7\n',
    "spaces after commas": CLEAN.replace(",", ", "),
    "spaces before commas": CLEAN.replace(",", " ,"),
    "quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.split()),
    "quoted after spaces": 'x, "name", µ\n1.5, "Anné", -20\n2.25, "b", 1400\n0.125, "c", 7\n',
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "blank lines": "\n" + CLEAN.replace("\n", "\n\n"),
    "line of spaces": CLEAN.replace("\nb", "\n  \nb"),
    "comments": '# made by "someone, 1,2\n' + CLEAN.replace("\nb", "\n## a,1,2\n# a,1\n# a,one,2\n#note\nb"),
    "trailing delimiters": CLEAN.replace("\n", ",\n"),
    "trailing delimiters in rows": CLEAN.replace("\n", ",\n").replace("µ,", "µ"),
    "trailing delimiter in header": CLEAN.replace("µ", "µ,"),
    "bare delimiters below": CLEAN + ",,\n,,\n",
    "exponents": CLEAN.replace("1400", "+1.4E3"),
    "header one short": CLEAN.removeprefix("name,"),
    "empty corner": CLEAN.removeprefix("name"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "windows-1252": CLEAN.encode("cp1252"),
    "thousands commas": CLEAN.replace("1400", '"1,400"'),
    "thousands points": CLEAN.replace(",", ";").replace(".", ",").replace("1400", "1.400,0"),
    "thousands spaces": CLEAN.replace("1400", "1\u202f400"),
    "typographic minus": CLEAN.replace("-", "\u2212"),
    "Excel's sep line": "sep=:\r\n" + CLEAN.replace(",", ":"),
    "aligned, quoted, with comments": 'x\t name  µ\n 1.5  "Anné" -20 \n#a\n\n2.25\t"b"\t1400\n0.125 c   7',
    "gzip": gzip.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("form", SAVED_OTHERWISE)
def test_one_table_however_it_is_saved(read, form):
    table = read(SAVED_OTHERWISE[form])
    assert (table.values.tolist(), table.columns, table.index) == (VALUES, ["x", "µ"], ["Anné", "b", "c"])


@pytest.mark.parametrize("title", ["Results\n\n", "Results,,\n,,\n", "Run,12\nBy,me\n"])
def test_titles_are_skipped_with_a_warning(read, title):
    with pytest.warns(UserWarning, match=f"above line {title.count(chr(10)) + 1} is taken for a title"):
        table = read(title + CLEAN)
    assert (table.values.tolist(), table.columns) == (VALUES, ["x", "µ"])


@pytest.mark.parametrize(
    ("text", "values", "columns", "index"),
    [
        ("1,2\n3,4\n", [[1, 2], [3, 4]], ["column1", "column2"], None),
        ("\ufeff1,2\n3,4\n", [[1, 2], [3, 4]], ["column1", "column2"], None),
        ("0,1\n3,4\n", [[0, 1], [3, 4]], ["column1", "column2"], None),
        ("a,1,2\nb,3,4\n", [[1, 2], [3, 4]], ["column2", "column3"], ["a", "b"]),
        ("1.5,2\n", [[1.5, 2]], ["column1", "column2"], None),
        ("1\n2\n", [[1], [2]], ["column1"], None),
        ("wait time\n1\n2\n\n", [[1], [2]], ["wait time"], None),
        ("x\n 1.5\n 2\n", [[1.5], [2]], ["x"], None),
        ("gene 0 10\nga 1 2\ngb 3 4\n", [[1, 2], [3, 4]], ["0", "10"], ["ga", "gb"]),
        ("0 10\nga 1 2\ngb 3 4\n", [[1, 2], [3, 4]], ["0", "10"], ["ga", "gb"]),
        ('"x","y"\n"1",5,6\n"2",7,8\n', [[5, 6], [7, 8]], ["x", "y"], ["1", "2"]),
        (",x\n0,5\n1,6\n", [[5], [6]], ["x"], ["0", "1"]),
        (",x\n0.5,5\n1,6\n", [[0.5, 5], [1, 6]], ["column1", "x"], None),
        ("id,x\n007,5\n010,6\n", [[7, 5], [10, 6]], ["id", "x"], ["007", "010"]),
        ("id,x\n1,5\n2,6\n2b,7\n", [[5], [6], [7]], ["x"], ["1", "2", "2b"]),
        ("n,x\nNA,1\nMARCH1,2\n1e5,3\nb,4\n", [[1], [2], [3], [4]], ["x"], ["NA", "MARCH1", "1e5", "b"]),
        ('n,x\n"a,""b""\nc",1\n#d,2\n', [[1], [2]], ["x"], ['a,"b"\nc', "#d"]),
        ("n,x,y\na;b;c,1,2\nd;e;f,3,4\n", [[1, 2], [3, 4]], ["x", "y"], ["a;b;c", "d;e;f"]),
        ('n x\n"a  b" 1\n"c d"   2\n', [[1], [2]], ["x"], ["a  b", "c d"]),
        ("n\tx\ty\n\t1\t2\n\t3\t4\n", [[1, 2], [3, 4]], ["x", "y"], None),
        ("a b\n1,5 2,5\n3,5 4,5\n", [[1.5, 2.5], [3.5, 4.5]], ["a", "b"], None),
        ("well,x\n007,5\n120,6\n", [[5], [6]], ["x"], ["007", "120"]),
        ("n\tx\na\t2.345\nb\t3.456\n1,2\t4.567\n", [[2.345], [3.456], [4.567]], ["x"], ["a", "b", "1,2"]),
        ("x,x\n1,2\n", [[1, 2]], ["x", "x"], None),
        ("1,5;2,5\n3,5;4,5\n", [[1.5, 2.5], [3.5, 4.5]], ["column1", "column2"], None),
    ],
)
def test_headers_and_row_names(read, text, values, columns, index):
    table = read(text)
    assert (table.values.tolist(), table.columns, table.index) == (values, columns, index)


@pytest.mark.parametrize("header", ["0,1", "x,2020"])
def test_a_header_of_numbers_is_announced(read, header):
    with pytest.warns(UserWarning, match="line 1 holds numbers but is taken for the header"):
        table = read(header + "\n" + "0.5,1.5\n" * 6)
    assert (table.columns, len(table.values)) == (header.split(","), 6)


@pytest.mark.parametrize(
    ("text", "columns", "warning"),
    [
        ("Run 7,,\n1,2,3\n4,5,6\n", ["column1", "column2", "column3"], "above line 2 is taken for a title"),
        ("Run 7\n\nx\n1\n4\n", ["x"], "above line 3 is taken for a title"),
        ("Run 7\n0,10,20\na,1,2,3\nb,4,5,6\n", ["0", "10", "20"], "above line 2 is taken for a title"),
        ("n,x,y\n,mm,[s]\na,1,2\nb,4,5\n", ["x", "y"], "line 2 has no numbers, so it is taken for units"),
        ("x,y\n-,-\n1,2\n4,5\n", ["x", "y"], "line 2 .* taken for units"),
        ("n,x,y\nUnit,mm,-\na,1,2\nb,4,5\n", ["x", "y"], "line 2 .* taken for units"),
        ("Plate,7,\nYear,2024,\n,,\nx,y,z\n1,2,3\n4,5,6\n", ["x", "y", "z"], "above line 4 is taken for a title"),
        ("Results, plate A\n\nx,y\n1,2\n4,5\n", ["x", "y"], "above line 3 is taken for a title"),
    ],
)
def test_doubtful_readings_are_announced(read, text, columns, warning):
    with pytest.warns(UserWarning, match=warning):
        table = read(text)
    assert (table.columns, table.values[:, 0].tolist()) == (columns, [1, 4])


@pytest.mark.parametrize("header", ["gene,0,0,24", ",10,1,0.1", "id,0.5,1,2"])
def test_any_numbers_may_head_named_rows(read, header):
    with pytest.warns(UserWarning, match="line 1 holds numbers but is taken for the header"):
        table = read(header + "\na,1,2,3\nb,4,5,6\n")
    assert (table.columns, table.index) == (header.split(",")[1:], ["a", "b"])


@pytest.mark.parametrize("stem", ["ID_", "time "])
def test_a_name_like_those_below_is_no_heading(read, stem):
    assert read(f"{stem}9,5,6\n{stem}10,7,8\n").values.tolist() == [[5, 6], [7, 8]]


def lines(values, spelling="{}", delimiter=","):
    return "".join(delimiter.join(map(spelling.format, row)) + "\n" for row in values.tolist())


RNG = np.random.default_rng(0)
FRACTIONS, COUNTS = RNG.random((30, 8)).round(3), RNG.integers(0, 2000, (30, 8))


@pytest.mark.parametrize(
    ("header", "body"),
    [
        ("400,410,420", FRACTIONS),
        ("1043,1011,1077", FRACTIONS),
        ("6,6,24,24,48,48", FRACTIONS),
        ("400.5,401,401.5", FRACTIONS),
        ("4000.1,3998.4,3996.2,3994.6,3992.3,3990.9,3988.1", FRACTIONS),
        ("0,1,2,3", COUNTS),
    ],
)
def test_numbers_that_are_plainly_headings(read, header, body):
    body = body[:, : header.count(",") + 1]
    with pytest.warns(UserWarning, match="line 1 holds numbers but is taken for the header"):
        table = read(header + "\n" + lines(body))
    assert (table.columns, table.values.tolist()) == (header.split(","), body.tolist())


def test_years_under_any_word_head_named_rows(read):
    rows = "".join(f"c{n},{line}" for n, line in enumerate(lines(FRACTIONS[:, :3]).splitlines(True)))
    with pytest.warns(UserWarning, match="taken for the header"):
        assert read("country,1990,1995,2005\n" + rows).columns == ["1990", "1995", "2005"]


@pytest.mark.parametrize(
    ("first", "body"),
    [("400.5,410.2,420.7", FRACTIONS), ("0.5,2.5", COUNTS + 9e4), ("2,0,1", FRACTIONS), ("1990,2000,2010", COUNTS)],
)
def test_numbers_that_may_be_headings_need_a_hint(read, first, body):
    text = first + "\n" + lines(body[:, : first.count(",") + 1])
    with pytest.raises(
        ValueError, match="line 1 holds numbers, but unlike those below it; use `header=True` or `header=False`"
    ):
        read(text)
    assert (len(read(text, header=True).values), len(read(text, header=False).values)) == (30, 31)


@pytest.mark.parametrize(
    "values",
    [
        FRACTIONS,
        COUNTS,
        COUNTS % 5 + 1,
        np.sort(FRACTIONS),
        np.arange(90).reshape(30, 3),
        np.vstack([[0, 0, 0], FRACTIONS[:, :3]]),
        np.vstack([[90.5, -70.2, 80.1], FRACTIONS[:, :3]]),
    ],
    ids=["fractions", "counts", "ratings", "rising rows", "even rows", "from the origin", "an outlier first"],
)
def test_numbers_without_a_header_are_read_without_complaint(read, values):
    for width in (2, 3, 8):
        assert read(lines(values[:, :width], "{:g}")).values.tolist() == values[:, :width].tolist()


def test_a_second_header_line_of_numbers_needs_a_hint(read):
    text = ",ctl,ctl,drug\n,1,2,1\na,4,5,6\nb,7,8,9\n"
    with pytest.raises(ValueError, match=r"line 2 alone has no name.*`header=True` `skip_lines=1`"):
        read(text)
    assert read(text, header=True, skip_lines=1).index == ["a", "b"]
    assert read(text, header=True).index == read(text.replace("ctl,ctl", "x,y")).index == ["", "a", "b"]


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize("header", ["name,x,y\n", "# name,x,y\n", "# run,1,2\nname,x,y\n", ""])
@pytest.mark.parametrize("ending", ["", "# the end\n", "last,9,4.5,\n"], ids=["regular", "tidied", "irregular"])
def test_full_rows_whose_names_begin_like_comments(read, delimiter, header, ending):
    names = ["# 0", "s1", "# of cells", "s3", "# 4"]
    text = header + "".join(f"{name},{n},4.5\n" for n, name in enumerate(names)) + ending
    table = read(text.replace(",", delimiter))
    assert (table.index[:5], table.values[:5, 0].tolist()) == (names, [0, 1, 2, 3, 4])
    assert table.columns == (["x", "y"] if header else ["column2", "column3"])


def test_every_name_may_begin_like_a_comment(read):
    assert read("well\tx\n# 1\t5\n# 2\t6\n").index == ["# 1", "# 2"]


def test_rows_that_were_made_comments(read):
    assert read("x,y\n# 1,2\n3,4\n# 5,6\n").values.tolist() == [[3, 4]]
    with pytest.warns(UserWarning, match="'# s2' begins a full row, which is read; to skip a row, begin it with ##"):
        assert read("n,x\ns1,1\n# s2,2\n##s3,3\n").index == ["s1", "# s2"]


@pytest.mark.parametrize(("delimiter", "mark"), [(";", "."), ("\t", "."), (" ", "."), (";", ","), ("\t", ",")])
@pytest.mark.parametrize("late", [False, True])
def test_whole_numbers_beside_them_show_thousands(read, delimiter, mark, late):
    values = np.vstack([np.full((300 * late, 3), 7), COUNTS[:, :3]])
    text = "a b c\n".replace(" ", delimiter) + lines(values, "{:,}", delimiter).replace(",", mark)
    assert read(text).values.tolist() == values.tolist()


@pytest.mark.parametrize(
    ("text", "last"),
    [
        ("x,y\n" + lines(COUNTS[:, :2], "{:_}").replace("_", ".") + "1.381,674\n", [1.381, 674]),
        ("x\ty\n" + lines(FRACTIONS[:, :2] + 1, "{:.3f}", "\t") + "1.381\t2.000\n", [1.381, 2]),
        ("x\ty\n0\t5\n7.891\t6\n1.381\t674\n", [1.381, 674]),
        ("x;y\n1200;5\n1.381;674\n", [1.381, 674]),
        ("x;y\n" + "1.381;674\n" * 300 + "1.38;674\n", [1.38, 674]),
    ],
    ids=["commas", "three decimals", "whole numbers among them", "unmarked thousands", "a late fraction"],
)
def test_points_that_are_plainly_decimal_marks(read, text, last):
    assert read(text).values[-1].tolist() == last


@pytest.mark.parametrize("text", ["y;x\n1;2.500\n4;1.234\n", "y;x\n1;1.234\n4;987\n", "y\tx\n1\t1.234\n4\t987\n"])
def test_points_that_may_mark_thousands_need_a_hint(read, save, text):
    with pytest.raises(ValueError, match=r"line 2, column 'x': .* a decimal mark or a thousands mark.*`decimal="):
        read(text)
    read_unchecked(save(text)).take([0]).require_numbers()
    assert (1234 in read(text, decimal=",").values, 1.234 in read(text, decimal=".").values) == (True, True)


def test_lists_in_one_column_do_not_make_thousands_of_another(save):
    path = save("x\tsites\n7.125\t1,2\n12.500\t3,4\n")
    with pytest.raises(ValueError, match=r"line 2, column 'x': 7.125 may have a decimal mark .* `decimal=`"):
        read_unchecked(path)
    assert read_unchecked(path, hints=Hints(decimal=".")).take([0]).values.tolist() == [[7.125], [12.5]]


def test_one_column_of_decimal_commas_or_two_need_a_hint(read):
    with pytest.raises(ValueError, match='line 2: 2,05 may be one number or two; use `decimal=","` or `delimiter=","`'):
        read("1,5\n2,05\n")
    assert read("1,5\n2,05\n", delimiter=",").values.tolist() == [[1, 5], [2, 5]]
    assert read("1,5\n2,05\n", decimal=",").values.tolist() == [[1.5], [2.05]]


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_file_cut_short_within_quotes(read, pack):
    with pytest.raises(ValueError, match="line 302: a quoted field is not closed"):
        read(pack(b"x,y\n" + b'"1","25"\n' * 300 + b'"1","2'))


@pytest.mark.parametrize("delimiter", ", \t")
def test_the_header_that_numpy_writes_as_a_comment(read, delimiter):
    text = "# " + "x,y\n1,2\n3,4\n".replace(",", delimiter)
    assert read(text, header=False).columns == ["column1", "column2"]
    table = read(text)
    assert (table.columns, table.values.tolist()) == (["x", "y"], [[1, 2], [3, 4]])


def test_thousands_that_only_other_columns_vouch_for_are_announced(read):
    with pytest.warns(UserWarning, match="line 2, column 'y': 2.345 is read as 2345.*`decimal="):
        assert read("x;y\n1,5;2.345\n2;11.000\n").values.tolist() == [[1.5, 2345], [2, 11000]]


@pytest.mark.parametrize(
    ("content", "hints", "values", "columns", "index"),
    [
        ("x;y\n1.234;2\n", {"decimal": "comma"}, [[1234, 2]], ["x", "y"], None),
        ("x;y\n1.234;2\n", {"decimal": "."}, [[1.234, 2]], ["x", "y"], None),
        ('x,y\n"1,234",2\n', {"decimal": "."}, [[1234, 2]], ["x", "y"], None),
        ("x\n1,5\n2,25\n", {"decimal": ","}, [[1.5], [2.25]], ["x"], None),
        ('x\n"1" 5\n"2" 6\n', {"header": True}, [[5], [6]], ["x"], ["1", "2"]),
        ("x,y\n1,5\n", {"decimal": ","}, [[1, 5]], ["x", "y"], None),
        ("x:y\n1:2\n", {"delimiter": ":"}, [[1, 2]], ["x", "y"], None),
        ('5 "disc,1\n7,8\nx,y\n1,2\n', {"skip_lines": 2}, [[1, 2]], ["x", "y"], None),
        ("x,2020\n1,2\n", {"header": True}, [[1, 2]], ["x", "2020"], None),
        ("n,x,well\na,1,07\nb,2,08\n", {"row_names": "WELL"}, [[1], [2]], ["x"], ["07", "08"]),
        ("7,1\n9,2\n", {"row_names": "column1"}, [[1], [2]], ["column2"], ["7", "9"]),
        (",x\n0,5\n1,6\n", {"row_names": "none"}, [[0, 5], [1, 6]], ["column1", "x"], None),
        ("n,x\n表,1\n".encode("shift-jis"), {"encoding": "shift-jis"}, [[1]], ["x"], ["表"]),
        ("x\n1\n".encode("utf-8-sig"), {"encoding": "UTF8"}, [[1]], ["x"], None),
    ],
)
def test_hints_settle_a_doubt(read, content, hints, values, columns, index):
    table = read(content, **hints)
    assert (table.values.tolist(), table.columns, table.index) == (values, columns, index)


@pytest.mark.parametrize(
    ("name", "value"),
    [("decimal", ";"), ("delimiter", "ab"), ("skip_lines", -1), ("encoding", "hex"), ("row_names", "absent")],
)
def test_impossible_hints_are_named_by_their_keyword(read, name, value):
    with pytest.raises(ValueError, match=f"`{name}=`"):
        read(CLEAN, **{name: value})


def test_other_columns_are_left_out_and_named(read):
    table = read("kind,x,who,day,note\nu,1,a,2024-01-02,\nu,2,b,2024-01-03,\nu,3,c,2024-01-04,\n")
    assert (table.columns, table.index, table.index_name) == (["x"], ["a", "b", "c"], "who")
    assert table.left_out == [("kind", "text"), ("who", "row names"), ("day", "text"), ("note", "empty")]
    assert table.text("Kind") == ["u", "u", "u"]


@pytest.mark.parametrize("spelling", ["", "NA", "n/a", "NaN", "#N/A", "null", " NA "])
@pytest.mark.parametrize("ending", ["", ",\n"], ids=["regular", "irregular"])
def test_missing_values_are_nan_and_can_be_located(read, spelling, ending):
    table = read(f"x,y\n1,2\n\n3,{spelling}\n5,6\n{ending}")
    np.testing.assert_array_equal(table.values, [[1, 2], [3, np.nan], [5, 6]])
    with pytest.raises(ValueError, match="line 4, column 'y': the value is missing"):
        pickle.loads(pickle.dumps(table)).require_finite()
    table.take([0]).require_finite()


@pytest.mark.parametrize(
    "text",
    [
        "a,NA,NA\nb,1,2\nc,3,4\n",
        "NA,NA\n1,2\n3,4\n",
        "x,y\n1,2\nNA,NA\n3,4\n",
        "s1,,\ns2,1,2\ns3,3,4\n",
        "a,1,\nb,NA,NA\nc,3,4\nd,5,6\n",
        "x,y\n-,-\n1,-\n3,4\n",
        "n,x,y\na,-,-\nb,1,2\nc,3,4\n",
    ],
)
def test_a_row_of_missing_values_is_kept(read, text):
    assert np.isnan(read(text).values).all(axis=1).sum() == 1


def test_infinity_is_located(read):
    with pytest.raises(ValueError, match="line 3, column 'x': the value is infinite"):
        read("x,y\n1,2\n-Inf,4\n").require_finite()


@pytest.mark.parametrize("text", ["x,y\n1,2\n,\n3,4\n", "x\n1\n\n3\n", "\nx\n\n1\n3\n"])
def test_an_empty_row_between_others_is_announced(read, text):
    with pytest.warns(UserWarning, match="skipped the empty row on line 3"):
        assert read(text).values[:, 0].tolist() == [1, 3]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,y\n1,2\n3,oops\n5,6\n", "line 3, column 'y': 'oops' is not a plain number"),
        ("n,x,y\na,low,low\nb,1,2\nc,3,4\n", "line 2, column 'x': 'low'"),
        ("x,y\n#REF!,#REF!\n1,2\n3,4\n", "line 2, column 'x': '#REF!'"),
        ("25%,50%\n1,2\n3,4\n", "line 1, column 'column1': '25%'.*use `header=True`"),
        ("strain,x\n007,1\n129,2\nC57,3\n", "line 4, column 'strain': 'C57'.*use `row_names=`"),
        ("5,ND,7\n1,2,3\n4,ND,6\n7,8,9\n", "line 1, column 'column2': 'ND'"),
        (",5,7\n1.5,6,8\n2.5,3,4\n", "line 1 holds numbers.*`header=True` or `header=False`"),
        ("1.5,oops\n3,4\n5,6\n", "line 1, column 'column2': 'oops'"),
        ("x\n1\n#DIV/0!\n3\n", "line 3, column 'x': '#DIV/0!'"),
        ('n,x\n"a\nb",1\n\nc,2\nd,?!\n', "line 6, column 'x'"),
        ('x,y\n"1,234",2\n"5,678",4\n', "line 2, column 'x': '1,234' may have .* `decimal=`"),
        ("x;y\n1,5;2,5\n1.25;4\n", "line 3, column 'x': '1.25'"),
        ("x,y\n5%,2\n6%,4\n", "line 2, column 'x': '5%'"),
        ("x,y\n1,2\n3\n5,6\n", "line 3 has 1 field, but the table has 2"),
        ("x,y\n1,2\n3,4,9\n5,6\n", "line 3 has 3 fields, but the table has 2"),
        ("1,2\n3,4,5\n6,7,8\n", "line 1 has 2 fields"),
        ("x,y,z\n1,2\n3,4\n", "line 1 has 3 fields"),
        ("x\n1,5\n2,5\n", "line 1 has 1 field.*`header=True`.*`decimal="),
        ('x,n\n1,a\n2,"b\n3,c\n', "line 3: a quoted field is not closed"),
        ("x,y\n", "a header but no rows"),
        ("", "the file is empty"),
        ("\n \n", "no rows"),
        ("a,b\nc,d\n", "no column holds numbers"),
        (b"PK\x03\x04....", "zip archive is damaged"),
        (b"\xd0\xcf\x11\xe0....", "an xls workbook.*save it as xlsx"),
        (b"\x89HDF\r\n", "h5ad file is damaged"),
        ("%%MatrixMarket matrix coordinate real general\n2 2 1\n1 1 5\n", "Matrix Market"),
        (CLEAN.encode("utf-16")[:-1], "not text"),
        (b"\x7fELF\x02\x01\x01\0\0\0", "binary file"),
        (b"\x81\x8d\xff\xfa", "not text"),
        (gzip.compress(CLEAN.encode())[:-9], "gzip data is damaged"),
    ],
)
def test_faults_are_named(read, text, message):
    with pytest.raises(ValueError, match=rf"table\.csv: .*{message}"):
        read(text, "table.csv")


def test_a_column_is_judged_by_all_its_rows(read):
    rows = "1,2,3\n" * 1000
    with pytest.raises(ValueError, match="line 1002, column 'z': 'oops'"):
        read(f"x,y,z\n{rows}1,2,oops\n")
    table = read(f"x,y,z\n{rows}" + "1.5,2,word\n" * 2000)
    assert (table.columns, table.values[-1].tolist()) == (["x", "y"], [1.5, 2])


@pytest.mark.parametrize(("late", "values"), [("2,5", [1.234, 2.5]), ("2.500.000", [1234, 2_500_000])])
def test_the_decimal_mark_may_show_only_in_late_rows(read, late, values):
    early = "1,234" if "," in late else "1.234"
    assert read("x;y\n" + f"{early};2\n" * 300 + f"{late};2\n").values[-2:, 0].tolist() == values


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("name", ["x", "µ", "é", "°C", "ä", "a\u2013b"])
def test_a_lone_character_shows_the_encoding(read, encoding, name):
    assert read(f"{name},y\n1,2\n".encode(encoding)).columns == [name, "y"]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("n_before", [(1 << 20) - 1, 3 << 20], ids=["across two blocks", "in a later block"])
def test_a_late_character_shows_the_encoding(read, encoding, pack, n_before):
    start = "n,x\n" + "row,1\n" * (n_before // 6 - 2)
    name = "r" * (n_before - len(start)) + "é"
    assert read(pack(f"{start}{name},2\n".encode(encoding))).index[-1] == name


def test_the_last_byte_shows_the_encoding(read):
    """By itself it could be the start of a character in UTF-8."""
    assert read(("x,n\n" + "1,row\n" * 150_000 + "2,Café").encode("cp1252")).text("n")[-1] == "Café"


def test_text_that_changes_its_encoding_is_refused(read):
    with pytest.raises(ValueError, match=r"not text in utf-8.*`encoding=`"):
        read("n,µ\n".encode() + b"row,1\n" * 500_000 + "é,2\n".encode("cp1252"))


@pytest.mark.parametrize("line", ["# remark\n", "# a,remark\n", "##a,1\n"])
def test_a_comment_far_from_both_ends(read, line):
    rows = ("r" * 500 + ",1\n") * 9000
    assert len(read(f"n,x\n{rows}{line}{rows}").values) == 18_000


@pytest.mark.parametrize(
    ("between", "ending", "is_quick"),
    [(",", "", True), (",", "# end\n,,\n", True), ("  \t", "", True), (",", "1,2,3,\n", False)],
    ids=["regular", "tidied", "aligned", "irregular"],
)
def test_a_long_file_keeps_every_digit_and_its_order(read, monkeypatch, force, between, ending, is_quick):
    force(IOHeuristics, text_block_characters=1 << 20)
    if is_quick:
        monkeypatch.delattr("clcluster.io.text.parsing._parse_with_python")
    values = np.random.default_rng(0).normal(size=(100_000, 3))
    text = "".join(between.join(map(repr, row)) + "\n" for row in values.tolist())
    assert np.array_equal(read(text + ending).values[:100_000], values)


@pytest.mark.parametrize("pack", [bytes, gzip.compress], ids=["as stored", "tidied"])
def test_a_late_word_needs_no_slow_parser(read, monkeypatch, pack):
    start = '"n","x"\n' + '"a ""b""",1.5\n' * 300
    with pytest.raises(ValueError, match="line 302: a quoted field is not closed properly"):
        read(pack(f'{start}"c","1"x\n'.encode()))
    monkeypatch.delattr("clcluster.io.text.parsing._parse_with_python")
    with pytest.raises(ValueError, match="line 302, column 'x': 'oops' is not a plain number"):
        read(pack(f'{start}"c",oops\n'.encode()))
    assert read(pack(f'{start}"c","1,234.5"\n'.encode())).values[-2:, 0].tolist() == [1.5, 1234.5]


@pytest.mark.parametrize("row", ["1 2\n", '"1\n" 2\n'], ids=["tidied", "irregular"])
def test_a_table_of_unknown_size_stops_before_memory_is_spent(read, monkeypatch, force, row):
    monkeypatch.setattr("clcluster.io.limits.available_memory", lambda: 1 << 20)
    force(IOHeuristics, text_block_characters=1000, line_block_cells=1000)
    assert len(read(row * 10).values) == 10
    with pytest.raises(ValueError, match="too large for the free memory"):
        read(row * 1000)


def test_chosen_rows_keep_their_names_and_places(read):
    table = read("n,x,kind\na,1,u\n\nb,2,v\nc,NA,w\n").take_rows([False, True, True]).take_rows([1, 0])
    assert (table.index, table.text("kind"), table.values[1, 0]) == (["c", "b"], ["w", "v"], 2)
    with pytest.raises(ValueError, match="line 5, column 'x'"):
        table.require_finite()


@pytest.mark.parametrize("content", [CLEAN.encode("cp1252"), gzip.compress(CLEAN.encode("utf-16"))])
def test_standard_input(monkeypatch, content):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(content)))
    table = read_table("-")
    assert (table.values.tolist(), table.index[0], table.locate(2)) == (VALUES, "Anné", "line 4")
    with pytest.raises(ValueError, match="standard input: the file is empty"):
        read_table("-")


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_named_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    Thread(target=pipe.write_bytes, args=[CLEAN.encode()], daemon=True).start()
    assert read_table(pipe).values.tolist() == VALUES


def test_paths_that_are_not_files(tmp_path):
    with pytest.raises(ValueError, match="a folder, not a file"):
        read_table(tmp_path)
    with pytest.raises(FileNotFoundError):
        read_table(str(tmp_path / "absent.csv"))

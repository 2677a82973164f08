import pytest

from clcluster.io.labels import read_labels


@pytest.mark.parametrize(
    "text",
    [
        "CD4 T\n007\nB, naive\n",
        "gate\r\nCD4 T\r\n007\r\nB, naive\r\n\r\n",
        '"","x"\n"1","CD4 T"\n"2","007"\n"3","B, naive"\n',
        "cell;label;score\na;CD4 T;1\nb;007;2\nc;B, naive;3\n",
        "CD4 T\n\n007\n\nB, naive\n".encode("utf-16"),
    ],
)
def test_labels_stay_as_typed(save, text):
    assert read_labels(save(text), 3).labels == ["CD4 T", "007", "B, naive"]


def test_an_empty_line_is_a_row_without_a_label(save):
    assert read_labels(save("a\n\nb\n"), 3).labels == ["a", "", "b"]


@pytest.mark.parametrize(("n_rows", "found"), [(2, "more"), (5, "4")])
def test_the_count_must_fit(save, n_rows, found):
    with pytest.raises(ValueError, match=f"need {n_rows} labels, but the file has {found}"):
        read_labels(save("a\nb\nc\nd\n"), n_rows)


@pytest.mark.parametrize(
    ("text", "reading"),
    [
        ("name,t\nc,z\n=a,x\nb,y\n", "column 't', matched by row name"),
        ("t,name\nz,c\nx,'=a\ny,b\n", "column 't', matched by row name"),
        ("c,z\nd,w\ne,w\n=a,x\nb,y\n", "column 2, matched by row name"),
        ("t\nc,z\n=a,x\nb,y\n", "column 't', matched by row name"),
        (",t\n1,x\n2,y\n3,z\n", "column 't', matched by order"),
        ("x\ny\nz\n", ""),
    ],
)
def test_rows_are_matched_by_name_if_the_file_has_names(save, text, reading):
    assert read_labels(save(text), 3, ["=a", "b", "c"]) == (["x", "y", "z"], reading)


def test_names_may_begin_like_comments(save):
    assert read_labels(save("# by me\nb,y\nc,z\n# 1,x\n"), 2, ["# 1", "b"]).labels == ["x", "y"]


def test_names_may_repeat_only_in_the_same_order(save):
    assert read_labels(save("a,x\nb,y\na,z\n"), 3, ["a", "b", "a"]).labels == ["x", "y", "z"]
    with pytest.raises(ValueError, match="several are named 'a'"):
        read_labels(save("a,x\na,z\nb,y\n"), 3, ["a", "b", "a"])


@pytest.mark.parametrize(("text", "count"), [("name,t\na,x\nb,y\n", 1), ("d,x\ne,y\nf,z\n", 3)])
def test_names_that_do_not_agree_are_refused(save, text, count):
    with pytest.raises(ValueError, match=f"lack {count} of the input's"):
        read_labels(save(text), 3, ["a", "b", "c"])


@pytest.mark.parametrize("text", ["label\nT\nB\n", "t\n1\n2\n", "name,t\na,x\nb,y\n"])
def test_a_header_is_not_taken_for_a_missing_label(save, text):
    with pytest.raises(ValueError, match="leaves 2 labels for 3 rows"):
        read_labels(save(text), 3)


def test_a_lone_first_label_may_be_a_header(save):
    with pytest.raises(ValueError, match="'t' looks like a heading"):
        read_labels(save("t\n" + "x\ny\n" * 10), 21)
    for first in ("ungated", "3a"):
        assert read_labels(save(f"{first}\n1\n2\n"), 3).labels == [first, "1", "2"]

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
    assert read_labels(save(text), 3) == ["CD4 T", "007", "B, naive"]


def test_an_empty_line_is_a_row_without_a_label(save):
    assert read_labels(save("a\n\nb\n"), 3) == ["a", "", "b"]


@pytest.mark.parametrize(("n_rows", "found"), [(2, "more"), (5, "4")])
def test_the_count_must_fit(save, n_rows, found):
    with pytest.raises(ValueError, match=f"need {n_rows} labels, but the file has {found}"):
        read_labels(save("a\nb\nc\nd\n"), n_rows)

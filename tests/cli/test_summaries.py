import numpy as np

from clcluster.cli.summaries import print_populations
from clcluster.summaries import summarise


def test_labels_that_no_row_has_are_absent():
    populations = summarise(np.array([[1.0], [10], [2], [6]]), np.array([4, 1, 4, 4])).populations
    assert populations.labels.tolist() == [1, 4]
    assert populations.shares.tolist() == [0.25, 0.75]
    assert populations.medians.tolist() == [[10], [2]]


def test_a_large_summary_fits_the_terminal_and_says_what_it_omits(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "60")
    print_populations(summarise(np.ones((70, 20)), np.arange(70)).populations, [f"marker{n}" for n in range(20)])
    lines = capsys.readouterr().out.splitlines()
    assert max(map(len, lines)) <= 60
    assert lines[-1] == "summary.csv has 20 more populations and 16 more columns."


def test_names_are_printed_as_plain_text(capsys):
    print_populations(summarise(np.array([[-1e-9, 1234.5]]), np.array([0])).populations, ["[b]:cat:", "a\x1b\nb"])
    _, headings, row = capsys.readouterr().out.splitlines()
    assert headings.split() == ["label", "size", "share", "[b]:cat:", "a", "b"]
    assert row.split() == ["0", "1", "100.0%", "-1.00e-09", "1,234"]

"""Tables that are near to what the rules for identifiers, totals, marks and channels look for."""

import numpy as np
import pytest

from clcluster.io import Table, default_columns
from clcluster.io.fcs.channels import is_cytometry
from clcluster.io.selection.totals import summary_rows

VALUES = np.random.default_rng(0).normal(20, 3, (100, 3))


def used(values, names, markers=None):
    table = Table(np.asarray(values, float), list(names), markers=markers)
    return [names[position] for position in default_columns(table)[0]]


def test_thirds_beside_whole_numbers_are_fractions(read):
    means = np.round(np.random.default_rng(0).integers(3, 22, (300, 2)) / 3, 3)
    text = "a\tb\n" + "".join(f"{a:g}\t{b:g}\n" for a, b in means)
    np.testing.assert_array_equal(read(text).values, means)


def test_a_first_row_far_from_all_others_stops_in_any_order(read):
    text = "410.2,400.5,420.7\n" + "".join(f"{a:.3f},{b:.3f},{c:.3f}\n" for a, b, c in VALUES / 30)
    with pytest.raises(ValueError, match="`header=True`"):
        read(text)


def test_an_identifier_may_be_repeated_by_mistake():
    ids = np.random.default_rng(0).choice(90_000, 100, replace=False) + 10_000
    ids[50] = ids[3]
    assert used(np.c_[ids, VALUES], ["id", *"abc"]) == [*"abc"]


def test_ranks_are_measurements_and_a_short_counter_is_none():
    ranks = VALUES[:, :2].argsort(axis=0).argsort(axis=0) + 1
    assert used(np.c_[ranks, VALUES[:, 2]], "xyz") == [*"xyz"]
    assert used(np.c_[VALUES[:15], 1:16], [*"abc", "mouse"]) == [*"abc"]


def test_subtotals_and_a_total_that_no_longer_adds_up():
    totals = [VALUES[:50].sum(axis=0), VALUES[50:].sum(axis=0), VALUES.sum(axis=0)]
    names = [*map(str, range(97)), "Total protein", "Total A", "Total B", "Total"]
    table = Table(np.r_[VALUES[:98], totals], [*"abc"], index=names)
    assert summary_rows(table, [0, 1, 2]) == dict.fromkeys([98, 99, 100], "total")


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("SSC discharge width", False),
        ("cell_length cell_width area", False),
        ("FL1 FL2 FL3", False),
        ("FSC SSC x", True),
        ("SSC-A x y", True),
        ("Cell_length CD4 x", True),
    ],
)
def test_one_common_heading_does_not_make_a_cytometers_table(names, expected):
    assert is_cytometry(Table(VALUES, names.split())) is expected


@pytest.mark.parametrize("marker", ["beads", "blank", "autofluorescence"])
def test_the_only_dye_is_used_whatever_it_is_called(marker):
    assert used(VALUES, ["FSC-A", "FL1-A", "FL1-W"], ["", marker, ""]) == ["FL1-A"]


def test_a_fluorescent_protein_needs_no_marker_name():
    names = ["GFP-A", "mCherry-A", "BV605-A", "PE-A", "APC-A", "BV421-A"]
    assert used(np.c_[VALUES, VALUES[::-1]], names, ["", "", "", "CD3", "CD4", "CD8"]) == [*names[:2], *names[3:]]

"""Medians by sample and tests between groups, against pandas and SciPy."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from clcluster import KMeans
from clcluster.io import Table
from clcluster.workflow import read_study
from clcluster.workflow.comparison import GroupComparison
from clcluster.workflow.design import Design
from clcluster.workflow.measures import SampleMeasures
from clcluster.workflow.samples import Samples
from tests.study.tubes import FILES, SHEET, clustered, labels_of


def design(groups, pairs=None, reference=None, sizes=None, **more):
    columns = {"group": list(groups), **({"pair": list(pairs)} if pairs else {}), **more}
    samples = Samples([f"s{n}" for n in range(len(groups))], columns)
    return Design.of(samples, np.array(sizes or [1] * len(groups)), "group", pairs and "pair", reference)


def compared(planned, sizes, medians=None):
    """A frame of the tests of these counts, and of one marker's medians, each samples x populations."""
    sizes = np.array(sizes)
    medians = np.zeros((*sizes.shape, 0)) if medians is None else np.array(medians, np.float64)[..., None]
    measures = SampleMeasures(None, sizes, medians, np.zeros((*sizes.shape, 0)))
    found = GroupComparison.of(planned, measures, np.ones(sizes.shape[1], bool), [], ["m"] * medians.shape[2])
    return (
        pd.DataFrame(found.findings._asdict()).assign(p_adjusted=found.p_adjusted).set_index(["quantity", "population"])
    )


def test_medians_sizes_and_shares_above(kinds):
    found = clustered(above=["CD69>1000", "FL1-A >= 9000"])
    study, table = found.study, found.medians().to_pandas()
    cells = pd.DataFrame(np.hstack([study.values, study.other_values]), columns=study.markers)
    cells = cells.assign(cd69=150 * np.sinh(cells.CD69) > 1000, cd3=150 * np.sinh(cells.CD3) >= 9000)
    each = cells.groupby([np.array(FILES)[study.sample_numbers], found.columns["label"]])
    assert list(zip(table.file, table.label, strict=True)) == list(each.size().index)
    assert_array_equal(table["size"], each.size())
    assert_allclose(
        table[[f"median_{name}" for name in ("CD3", "CD4", "CD8", "CD69")]], each.median()[study.markers], 1e-6
    )
    assert_allclose(table[["share_CD69>1000", "share_CD3>=9000"]], each.mean()[["cd69", "cd3"]])
    assert table.mouse.tolist() == np.repeat(SHEET["mouse"], 3).tolist()


@pytest.mark.parametrize("logicle", [False, True])
def test_a_count_that_equals_the_threshold_is_not_above_it(logicle):
    counts = np.random.default_rng(0).poisson(40, (500, 2)).astype(np.float32)
    table = Table(counts, ["Nd142Di", "Nd143Di"], markers=["CD3", "pS6"])
    above = [f"pS6{sign}{level}" for level in range(30, 50) for sign in (">", ">=")]
    found = read_study(table, columns="CD3", above=above, logicle=logicle).cluster(KMeans(1))
    expected = [np.mean(counts[:, 1] > level - equal) for level in range(30, 50) for equal in (0, 1)]
    assert_allclose(found.measures.shares_above.ravel(), expected)


@pytest.mark.parametrize("pair", [None, "mouse"])
def test_the_planted_changes_lead(kinds, pair):
    found = clustered(above="CD69>1000")
    labels, table = labels_of(found, kinds), found.compare("group", pair).to_pandas()
    effects = table[:2].set_index(["label", "quantity"]).effect
    assert effects[labels["B"], "share"] == pytest.approx(np.log2(150 / 850 / 0.3), abs=0.25)
    assert effects[labels["CD8 T"], "CD69>1000"] > 5
    assert set(table.quantity) == {"share", "CD69>1000", "CD69"}
    assert_allclose(table.p_adjusted, stats.false_discovery_control(table.p))


@pytest.mark.parametrize("paired", [False, True])
def test_p_values_are_scipys(paired):
    rng, order = np.random.default_rng(0), [0, 7, 1, 6, 2, 5, 3, 4]
    sizes, medians = (10_000 * rng.lognormal(0, 0.5, (8, 4))).astype(int), rng.normal(0, 1, (8, 4))
    groups, pairs = np.array(list("aaaabbbb"))[order], np.array(list("wxyzwxyz"))[order]
    found = compared(design(groups, list(pairs) if paired else None), sizes[order], medians[order]).sort_index()
    shares = sizes / sizes.sum(axis=1, keepdims=True)
    for quantity, values in enumerate([np.arcsin(np.sqrt(shares)), medians]):
        test = (
            stats.ttest_rel(values[4:], values[:4])
            if paired
            else stats.ttest_ind(values[4:], values[:4], equal_var=False)
        )
        assert_allclose(found.p[quantity], test.pvalue)
    assert_allclose(found.effect[0], np.log2(shares[4:].mean(axis=0) / shares[:4].mean(axis=0)), atol=1e-4)
    assert_allclose(found.effect[1], medians[4:].mean(axis=0) - medians[:4].mean(axis=0))


@pytest.mark.parametrize("pairs", [None, "xyzxyz"])
@pytest.mark.parametrize(("few", "more"), [(0, 1), (20, 22)])
def test_counts_that_agree_by_chance_are_no_finding(few, more, pairs):
    sizes = [[count, 1000 + n] for n, count in enumerate([few] * 3 + [more] * 3)]
    assert compared(design("aaabbb", pairs), sizes).p.min() > 0.1


@pytest.mark.parametrize(("n", "depth"), [(2, 1), (3, 1), (5, 1), (5, 20), (40, 20)])
@pytest.mark.parametrize("paired", [False, True])
def test_few_null_studies_report_a_change(n, depth, paired):
    """Shares from 30% to 0.02%, that vary between samples. One group's files may have `depth` times the events."""
    rng, planned = np.random.default_rng(n), design("a" * n + "b" * n, paired and [*map(str, range(n))] * 2)
    n_reporting = 0
    for _ in range(300):
        odds = np.geomspace(0.3, 2e-4, 20) * rng.lognormal(0, 0.2, (2 * n, 20))
        sizes = rng.multinomial(np.repeat([2000, 2000 * depth], n), odds / odds.sum(axis=1, keepdims=True))
        n_reporting += compared(planned, sizes).p_adjusted.min() < 0.05
    assert n_reporting <= 0.07 * 300


def test_medians_of_too_few_cells_or_without_variation_are_not_tested():
    sizes = [[2, 9, 9], [2, 9, 9], [9, 9, 9], [9, 9, 9], [9, 9, 9], [9, 2, 9]]
    medians = [[n, n, n > 2] for n in range(6)]
    found = compared(design("aaabbb"), sizes, medians).loc[1]
    assert found[["n_reference", "n_group", "effect"]].to_dict("index") == {
        1: {"n_reference": 3, "n_group": 2, "effect": 2.5}
    }


@pytest.mark.parametrize(
    ("groups", "reference", "expected"),
    [
        (["BCRXL", "Ref"], None, ["Ref", "BCRXL"]),
        (["LPS", "none", "CpG"], None, ["none", "CpG", "LPS"]),
        (["WT treated", "WT untreated"], None, ["WT untreated", "WT treated"]),
        (["KO", "Wild type"], None, ["Wild type", "KO"]),
        (["KO PBS", "WT LPS", "WT PBS"], None, ["WT PBS", "KO PBS", "WT LPS"]),
        (["Pre-eclampsia", "Term control"], None, ["Term control", "Pre-eclampsia"]),
        (["triple negative", "luminal"], None, ["luminal", "triple negative"]),
        (["post", "pre"], None, ["pre", "post"]),
        (["+", "-"], None, ["-", "+"]),
        (["day 10", "day 2"], None, ["day 2", "day 10"]),
        (["0,5", "0,05", "0"], None, ["0", "0,05", "0,5"]),
        (["0.5", "0.0", "10"], "10.0", ["10", "0.0", "0.5"]),
        (["control", "treated"], "Treated", ["treated", "control"]),
    ],
)
def test_the_reference(groups, reference, expected):
    assert design(groups * 2, reference=reference).groups == expected


def test_what_is_left_out_is_said():
    planned = design(["a", "A", "a", "b", "b", "b", "", "b"], "xyzxywvz", sizes=[1] * 7 + [0])
    assert planned.notes == [
        "s6 left out, with no group",
        "s7 left out, with no events",
        "z, w left out of b against a, for lack of a pair",
    ]
    assert planned.contrasts == [("b", [0, 1], [3, 4])]


@pytest.mark.parametrize("pair", [None, "sample_id"])
def test_files_of_one_sample_count_once(kinds, pair):
    found = clustered(samples={**SHEET, "sample_id": list("aaaabb")})
    table = found.compare("group", pair).to_pandas().query("quantity == 'share'").set_index("label").sort_index()
    assert set(table.n_group) == set(table.n_reference) == {2}
    sizes = np.array([found.measures.sizes[[1, 3]].sum(axis=0), found.measures.sizes[5]])
    assert_allclose(table.group_mean, (sizes / sizes.sum(axis=1, keepdims=True)).mean(axis=0))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["aab"], "the group b has 1 sample, and a test needs 2"),
        (["aaa"], "needs two groups, and group has a"),
        (["aabb", "xyxz"], "a and b share 1 value of pair"),
        (["aabb", "xxxx"], "a and b share 1 value of pair"),
        (["aabb", None, "c"], "has no group 'c'; there are a, b"),
    ],
)
def test_too_few_samples_is_an_error(arguments, message):
    with pytest.raises(ValueError, match=message):
        design(*arguments)

"""Tables of traits as people save them, and their tests against eigengenes."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import false_discovery_control, pearsonr

from clcluster.workflow.expression.traits import Associations, Traits

SAMPLES = ["s1", "s2", "s3", "s4", "s5", "s6"]
CLEAN = "sample,age,group\ns1,1.5,treated\ns2,2,control\ns3,,treated\ns4,-4,\ns5,5,control\ns6,6,treated\n"
EXPECTED = [[1.5, 2, np.nan, -4, 5, 6], [1, 0, 1, np.nan, 0, 1]]
HEAD, *ROWS = CLEAN.splitlines()


@pytest.fixture
def read(tmp_path):
    def read(text, samples=SAMPLES, encoding="utf-8"):
        (tmp_path / "traits.csv").write_text(text, encoding)
        return Traits.read(tmp_path / "traits.csv", samples)

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t").replace("\n", "\r\n"),
        CLEAN.replace(",,", ",NA,").replace(",\n", ",NA\n").replace("-", "\u2212"),
        CLEAN.replace(",,", ",?,").replace("s6,6,treated", "S6, 6 ,Treated"),
        CLEAN.replace(",,", ",[Not Available],").replace(",\n", ",Unknown\n"),
        "\n".join([HEAD, "other,9,placebo", *ROWS[::-1], "more,old,"]),
        "\n".join(["Clinical data", "", HEAD, *ROWS]),
        "\n".join([f",{HEAD}", *(f"{n},{row}" for n, row in enumerate(ROWS))]),
        "\n".join(["age,group", *ROWS]),
    ],
    ids=[
        "clean",
        "decimal commas",
        "tabs",
        "NA",
        "typed",
        "unknown",
        "other rows",
        "title",
        "row numbers",
        "R's row names",
    ],
)
def test_every_form_gives_the_clean_tables_traits(read, text):
    traits = read(text)
    assert (traits.names, traits.left_out, traits.unknown_samples) == (["age", "group=treated"], [], [])
    np.testing.assert_array_equal(traits.values, EXPECTED)


def test_other_encodings_workbooks_and_frames(read, tmp_path):
    frame = pd.DataFrame([row.split(",") for row in ROWS], columns=HEAD.split(",")).set_index("sample")
    frame["age"] = pd.to_numeric(frame["age"])
    frame.to_excel(tmp_path / "traits.xlsx", sheet_name="clinic")
    for traits in (
        read(CLEAN, encoding="utf-16"),
        *(Traits.read(one, SAMPLES) for one in (frame, f"{tmp_path}/traits.xlsx:clinic")),
    ):
        np.testing.assert_array_equal(traits.values, EXPECTED)


@pytest.mark.parametrize(
    ("sample", "cell"), [("/data/run/t_{}.bam", "t_{}"), ("X{}.day", "{}-day"), ("{}", "{}"), ("ALL.{}", "all {}")]
)
def test_samples_are_found_as_tools_rename_them(read, sample, cell):
    text = "batch,name,age\n" + "".join(f"{n % 2 + 1},{cell.format(n)},{n * n}\n" for n in range(4, 0, -1))
    traits = read(text, [sample.format(n) for n in range(1, 5)])
    np.testing.assert_array_equal(traits.values, [[2, 1, 2, 1], [1, 4, 9, 16]])


def test_the_column_headed_sample_is_the_key(read):
    traits = read("order,sample,dose\n1,3,30\n2,1,10\n3,2,20\n", ["1", "2", "3"])
    assert dict(zip(traits.names, traits.values.tolist(), strict=True)) == {"order": [2, 3, 1], "dose": [10, 20, 30]}


@pytest.mark.parametrize(
    ("cells", "names"),
    [
        ("+ - + - + -", ["x=+"]),
        ("AA Aa aa AA Aa aa", ["x=AA", "x=Aa", "x=aa"]),
        ("1 2 3a 1 2 3a", ["x=1", "x=2", "x=3a"]),
    ],
)
def test_signs_genotypes_and_stages_are_levels(read, cells, names):
    assert read("sample,x\n" + "\n".join(map(",".join, zip(SAMPLES, cells.split(), strict=True)))).names == names


def test_a_number_that_is_not_plain_is_named_and_costs_only_its_column(read):
    traits = read(CLEAN.replace("s5,5", "s5,>90"))
    assert (traits.names, traits.left_out) == (
        ["group=treated"],
        [("age", "is text such as '>90', with 5 different values")],
    )


def test_levels_useless_columns_and_samples_without_a_row(read):
    rows = (f"s{n},{'abc'[n % 3]},id{n},7,{n if n < 3 else ''}\n" for n in range(1, 7))
    traits = read("sample,site,barcode,dose,bmi\n" + "".join(rows), [*SAMPLES, "s7"])
    assert (traits.names, traits.unknown_samples) == (["site=a", "site=b", "site=c"], ["s7"])
    np.testing.assert_array_equal(traits.values[1], [1, 0, 0, 1, 0, 0, np.nan])
    assert [name for name, _ in traits.left_out] == ["barcode", "dose", "bmi"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("tumour,normal,age\ns1,s2,1\ns2,s3,2\ns3,s1,3\n", "'tumour' and 'normal' both name the samples"),
        (CLEAN + "s1,3,control", "two rows for s1"),
        (CLEAN.replace("\ns", "\npatient"), "no column names them: s1, s2"),
        ("trait,s1,s2,s3,s4\nage,1,2,3,4\n", "a row for each sample"),
        ("\n".join(ROWS), "needs a header"),
        ("sample,dose\ns1,1\ns2,1\ns3,1\n", "no trait that differs.*dose is the same"),
    ],
)
def test_mistakes_are_named(read, text, message):
    with pytest.raises(ValueError, match=f"traits.csv: .*{message}"):
        read(text)


def test_the_tests_are_pearsons_with_one_correction(read):
    traits, eigengenes = read(CLEAN), np.random.default_rng(0).normal(size=(3, 6))
    found = Associations.of(eigengenes, traits)
    expected = np.array([[pearsonr(e[t == t], t[t == t]) for t in traits.values] for e in eigengenes])
    np.testing.assert_allclose(np.dstack([found.correlations, found.p]), expected)
    np.testing.assert_allclose(found.p_adjusted.ravel(), false_discovery_control(expected[..., 1].ravel()))
    assert (found.n_samples == 5).all()

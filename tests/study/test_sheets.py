"""Folders, sample sheets and panels, as people write them."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import clcluster
from clcluster.workflow import predict, read_study
from tests.cli.samples import cells, save_csv, save_fcs
from tests.study.tubes import DESCRIBED, FILES, PANEL, SHEET, clustered, events, save_sheet, save_tube

pytestmark = pytest.mark.usefixtures("kinds")

EXPECTED = {"group": SHEET["group"], "mouse": SHEET["mouse"]}
CLEAN = "".join(",".join(row) + "\n" for row in [list(SHEET), *zip(*SHEET.values(), strict=True)])
HEADER, *LINES = CLEAN.splitlines(keepends=True)


def test_a_folder_is_its_fcs_files_without_copies_or_hidden_ones():
    for name in ("._m1_control.fcs", "m1_control.labelled.fcs", "notes.txt"):
        Path("tubes", name).write_text("not a tube")
    Path("tubes/controls").mkdir()
    study = read_study("tubes")
    assert [file.name for file in study.files] == FILES
    assert_array_equal(study.values, read_study([f"tubes/{name}" for name in FILES]).values)


def test_a_folder_of_tables_does_not_take_its_sheet_for_one():
    Path("exports").mkdir()
    for name in "ab":
        save_csv(f"exports/{name}.csv", cells()[1])
    study = read_study("exports", samples=save_sheet("exports/samples.csv", {"file": "ba", "group": "xy"}))
    assert (study.samples.names, study.samples.columns) == (["a.csv", "b.csv"], {"group": ["y", "x"]})


def test_an_empty_folder_is_named():
    Path("empty").mkdir()
    with pytest.raises(ValueError, match="empty: this folder holds no FCS file"):
        read_study("empty")


SHEETS = {
    "semicolons, with a mark and CRLF": ("\ufeff" + CLEAN.replace(",", ";").replace("\n", "\r\n")).encode(),
    "Excel's Unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "told its separator": ("sep=;\n" + CLEAN.replace(",", ";")).encode(),
    "titles and blank rows": (
        "Mice, March\nby the lab,,\n,,\n" + CLEAN.replace("m2_c", ",,\n\nm2_c") + ",,\n"
    ).encode(),
    "a title that fills its row": ("Experiment 12,2024-05-01,AB\n,Design,Design\n" + CLEAN).encode(),
    "spaces and empty columns": CLEAN.replace(",", " , ").replace("\n", " ,,\n").encode(),
    "in another order": (HEADER + "".join(LINES[::-1])).encode(),
    "without suffixes, in capitals": CLEAN.replace(".fcs", "").replace("_c", "_C").encode(),
    "paths of another machine": (HEADER + "".join(rf"D:\Data\exp 1\{line}" for line in LINES)).encode(),
    "R's row names": ('"",group,mouse\n' + "".join(LINES)).encode(),
    "R's short header": ("group,mouse\n" + "".join(LINES)).encode(),
    "R's row numbers": ("," + HEADER + "".join(f'"{n}",{line}' for n, line in enumerate(LINES, 1))).encode(),
}


@pytest.mark.parametrize("form", SHEETS)
def test_a_sample_sheet_as_it_is_saved(form):
    Path("sheet.csv").write_bytes(SHEETS[form])
    assert read_study("tubes", samples="sheet.csv").samples.columns == EXPECTED


def test_sheets_in_a_workbook_or_in_python():
    frame, panel = pd.DataFrame(SHEET)[["mouse", "group", "file"]], pd.read_csv("tubes/panel.csv")
    with pd.ExcelWriter("study.xlsx") as book:
        frame.to_excel(book, sheet_name="samples", index=False, startrow=2, startcol=1)
        panel.to_excel(book, sheet_name="panel", index=False)
    for given in [("study.xlsx", "study.xlsx:panel"), (frame.set_index("file"), panel), (SHEET, panel)]:
        study = read_study("tubes", samples=given[0], panel=given[1])
        assert (study.samples.columns, study.titles) == (EXPECTED, ["CD3", "CD4", "CD8"])


@pytest.mark.parametrize("header", ['"",name,group', "id,file_name,group", "id,name,group"])
@pytest.mark.parametrize("suffix", ["", ".fcs"])
def test_numbers_do_not_pass_for_files_that_are_numbered(header, suffix):
    inputs = [shutil.copy(f"tubes/{FILES[0]}", f"{n}.fcs") for n in (1, 2, 3)]
    Path("sheet.csv").write_text(f"{header}\n1,3{suffix},c\n2,1{suffix},a\n3,2{suffix},b\n")
    if header == "id,name,group" and not suffix:
        with pytest.raises(ValueError, match="'id' and 'name' both name the files"):
            read_study(inputs, samples="sheet.csv")
    else:
        assert read_study(inputs, samples="sheet.csv").samples.columns["group"] == list("abc")


def test_plain_python_objects_describe_a_study():
    frame = pd.DataFrame({"file": sorted(Path("tubes").glob("*.fcs")), "dose": [0, "5uM", None] * 2})
    study = read_study("tubes", samples=frame, panel=PANEL)
    assert (study.samples.columns, study.titles) == ({"dose": ["0", "5uM", ""] * 2}, ["CD3", "CD4", "CD8", "CD69"])


def test_files_of_one_name_are_told_apart_by_their_folders():
    shutil.copytree("tubes", "later")
    inputs = [f"{folder}/{FILES[0]}" for folder in ("tubes", "later")]
    assert read_study(inputs, samples={"file": inputs[::-1], "day": ["2", "1"]}).samples.columns == {"day": ["1", "2"]}
    with pytest.raises(ValueError, match="write its folder too"):
        read_study(inputs, samples={"file": FILES[:1], "day": ["1"]})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + "".join(LINES[:-1]), "no row for m3_treated.fcs"),
        (CLEAN + "m4.fcs,control,mouse 4\n", "no input is named m4.fcs"),
        (HEADER + "m0.fcs,control,mouse 0\n" + "".join(LINES), "no input is named m0.fcs"),
        (CLEAN.replace("m2_control", "m2_contol"), "no row for m2_control.fcs, and no input is named m2_contol.fcs"),
        (HEADER + "m0.fcs,control,mouse 0,lost\n" + "".join(LINES), "no input is named m0.fcs"),
        (CLEAN + LINES[0], "two rows for m1_control.fcs"),
        ("".join(LINES), "needs a header"),
        (CLEAN.replace("mouse\n", "group\n"), "two columns are headed 'group'"),
        ("a,b\nc,d\n", "no row for m1_control.fcs, m1_treated.fcs"),
        (",\n", "no row"),
    ],
)
def test_a_faulty_sample_sheet(text, message):
    Path("sheet.csv").write_text(text)
    with pytest.raises(ValueError, match=f"sheet.csv: .*{message}"):
        read_study("tubes", samples="sheet.csv")


NAMES = {"channel": list(PANEL), "marker": list(PANEL.values())}
PANELS = {
    "CATALYST's": {"fcs_colname": PANEL, "antigen": PANEL.values(), "marker_class": ["type"] * 3 + ["state", "none"]},
    "with a switch": {**NAMES, "use_channel": ["TRUE"] * 4 + ["FALSE"], "marker_class": ["type"] * 3 + ["state"] * 2},
    "ones and zeros": {"Antigen": PANEL.values(), "Detector": PANEL, "Lineage": "11100", "Functional": "00010"},
    "crosses": {**NAMES, "clone": ["17A2", "GK1.5", "53-6.7", "H1.2F3", ""], "Cluster": ["x", "X", "x", "", ""]},
    "R's names": {
        "pnn": [name.replace("-", ".") for name in PANEL],
        "desc": PANEL.values(),
        "kind": ["Lineage"] * 3 + ["Functional", "none"],
    },
}


@pytest.mark.parametrize("form", PANELS)
def test_a_panel_as_it_is_written(form):
    study = read_study("tubes", panel=save_sheet("panel.csv", PANELS[form], ";"))
    assert (study.titles, study.other_titles) == (["CD3", "CD4", "CD8"], ["CD69"])
    assert_array_equal(np.hstack([study.values, study.other_values]), read_study("tubes").values[:, :4])


def test_a_panel_of_names_alone_leaves_the_choice_to_them():
    names = {"Channel": ["FSC-A", *PANEL, "absent"], "Marker": ["NA", *PANEL.values(), "NA"]}
    study = read_study("tubes", panel=save_sheet("panel.csv", names), exclude="CD69")
    assert (study.titles, study.other_titles) == (["CD3", "CD4", "CD8"], ["CD69"])
    assert dict(study.left_out)["Zombie"] == "viability"


def test_a_panel_overrides_every_guess():
    """The file calls FL1 a viability dye, and scatter is no marker."""
    save_fcs("a.fcs", cells()[1], order=("FSC-A", "FL1", "FL2", "FL3"), markers={"FL1": "live dead", "FL2": "CD4"})
    panel = {"channel": ["FSC-A", "FL1"], "marker": ["", "CD69"], "class": ["type", "type"]}
    study = read_study("a.fcs", panel=panel)
    assert (study.titles, study.other_titles) == (["FSC-A", "CD69"], [])
    Path("list.txt").write_text("CD4\nlive dead\n")
    assert read_study("a.fcs", panel="list.txt").titles == ["live dead", "CD4"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"channel": [*list(PANEL)[:4], "FL9-A"]}, "names 'FL9-A', but there are only"),
        ({"channel": [*list(PANEL)[:4], "FL1-A"]}, "two rows for FL1-A"),
        ({"channel": list("abcde")}, "names none of the channels"),
        ({"class": ["type", "tpye", "type", "state", "none"]}, "'tpye' under class is none of"),
        ({"class": ["state"] * 5}, "gives no channel to cluster on"),
        ({"kind": ["type", "type", "type", "state", "viability"]}, "'viability' under kind is none of"),
        ({"channel": [*list(PANEL)[:4], "FL9-A"], "marker": [""] * 5, "clone": "abcde"}, "names 'FL9-A'"),
        ({"dump": "00011"}, "not clear what column dump switches"),
    ],
)
def test_a_faulty_panel(changes, message):
    with pytest.raises(ValueError, match=message):
        read_study("tubes", panel=save_sheet("panel.csv", NAMES | changes))


@pytest.mark.parametrize("text", ["FL9-A\nFL2-A\n", "FL9-A,CD3\nFL2-A,CD4\n"])
def test_a_mistaken_first_channel_is_no_header(text):
    Path("panel.csv").write_text(text)
    with pytest.raises(ValueError, match="'FL9-A' is neither a channel nor a heading"):
        read_study("tubes", panel="panel.csv")


def test_the_model_keeps_the_panel_but_notices_another_stain():
    clcluster.save((found := clustered()).model, "model")
    later = predict("model", "tubes")
    assert later.study.markers == ["CD3", "CD4", "CD8", "CD69"]
    assert later.medians().equals(found.medians().drop_columns(["group", "mouse"]))
    save_tube("other.fcs", events(np.random.default_rng(1))[1], **{"$P5S": "CD19"})
    with pytest.raises(ValueError, match="FL1-A has CD19, not CD3"):
        predict("model", "other.fcs")


def test_a_marker_that_is_not_clustered_on_may_differ_between_files():
    X = cells()[1]
    save_fcs("a.fcs", X)
    save_fcs("b.fcs", X, markers={"FL1": "CD3", "FL2": "CD4", "FL3": "CD25"})
    study = read_study(["a.fcs", "b.fcs"], columns="CD3,CD4")
    assert_allclose(study.other_values[:, 0], np.r_[X[:, 2], np.full(len(X), np.nan)], atol=1e-4)


def test_samples_from_a_column():
    groups, X = cells()
    donors = [f"donor {n % 4}" for n in range(len(X))]
    save_csv(
        "all.csv",
        X,
        donor=donors,
        state=["ill" if n % 2 else "healthy" for n in range(len(X))],
        kind=[f"k{n}" for n in groups],
    )
    study = read_study("all.csv", samples="Donor")
    assert [study.samples.names[n] for n in study.sample_numbers] == donors
    assert study.samples.columns == {"donor": donors[:4], "state": ["healthy", "ill"] * 2}
    with pytest.raises(ValueError, match=r"no file 'sheet\.csv', and no text column of that name; there are donor"):
        read_study("all.csv", samples="sheet.csv")


def test_the_sheets_are_never_replaced():
    shutil.copy(DESCRIBED["samples"], "shares.csv")
    with pytest.raises(ValueError, match=r"shares\.csv is the input"):
        clustered(samples="shares.csv").write(".", force=True)

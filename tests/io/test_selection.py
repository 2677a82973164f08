import numpy as np
import pytest

from clcluster.io import Table, default_columns, find_columns


def panel(*channels):
    """An FCS table of channels given as "name" or "name=marker"."""
    names, _, markers = zip(*(channel.partition("=") for channel in channels), strict=True)
    return Table(np.full((3, len(names)), 0.5), list(names), markers=list(markers))


def chosen(table):
    return [table.titles[position] for position in default_columns(table)[0]]


@pytest.mark.parametrize(
    ("reason", "channels"),
    [
        ("time", ["Time", "TIME", "Time=Time (51.20 sec.)", "HDR-T"]),
        ("scatter", ["FSC", "FSC-A=FSC-A", "SSC-B-H", "SSC-W", "FS Lin", "VSSC-A", "P1=Side Scatter"]),
        ("instrument", ["HDR-CE=HDR-CE", "Cell_length", "Event_length", "Width", "Event #", "FITC-W=CD4"]),
        ("instrument", ["Center", "Offset", "Residual", "Ce140Di=140Ce_Beads", "BCKG190Di"]),
        ("barcode", ["(Rh103)Di=BC103", "(Pd105)Di=Pd105", "Pd102Di=102Pd_BC1", "Pd104Di"]),
        ("DNA", ["(Ir191)Di=191", "Ir193Di=193Ir_DNA2", "Ir191Di", "UV1-A=Hoechst"]),
        ("viability", ["(Pt195)Di=Cisplatin", "AmCyan-A=l/d", "V3-A=Live/Dead", "Zombie NIR-A", "V1-A=DAPI"]),
        ("no marker", ["Qdot 605-A", "PE-A=PE-A", "Xe131Di=131Xe"]),
    ],
)
def test_channels_that_are_not_markers(reason, channels):
    for channel in channels:
        positions, left_out = default_columns(panel("FL1-A=CD3", channel, "FL2-A=CD19"))
        assert (positions, [column.reason for column in left_out]) == ([0, 2], [reason]), channel


def test_markers_that_resemble_other_channels_are_kept():
    table = panel("Gd157Di=TIM3", "DAPI-A=CD4", "Pd106Di=CD45", "FL1=Bcl-2", "FL2=BCL6", "FL3=IgD", "FL4=PD-1")
    assert chosen(table) == table.markers


def test_detectors_count_as_markers_where_few_are_named():
    assert chosen(panel("FSC-H", "FL1-H", "FL2-H=CD4", "FL4 red", "Time")) == ["FL1-H", "CD4", "FL4 red"]


def test_identifiers_and_labels_in_a_text_table(read):
    table = read("event,CellID,time,width,sample,gate\n20,1,3,4,0.5,-1\n28,2,5,6,0.7,13\n")
    positions, left_out = default_columns(table)
    assert positions == [2, 3, 4]
    assert left_out == [("event", "identifier"), ("CellID", "identifier"), ("gate", "labels")]


def test_a_leading_counter_is_left_out(read):
    assert chosen(read("".join(f"{n},{n % 3}.5\n" for n in range(1, 31)))) == ["column2"]


def test_a_cytometers_export_is_treated_as_its_fcs_file(read):
    assert chosen(read("Time,FSC-A,SSC-A,CD4,CD8\n1,2,3,4,5\n")) == ["CD4", "CD8"]


def test_finding_by_channel_marker_or_other_case():
    table = panel("FL1-A=CD3", "FL2-A=NK1/1", "FL3-A=cd3", "FL4-A=FL1-A")
    with pytest.warns(
        UserWarning, match="'FL1-A' is taken for the channel of that name, but is also the marker on FL4-A"
    ):
        assert find_columns(table, ["nk1/1", "cd3", "FL1-A", "fl4-a"]) == [1, 2, 0, 3]


def test_an_ambiguous_marker_names_its_channels():
    table = panel("(Cd112)Di=CD14", "(Cd114)Di=CD14", "(In115)Di=CD57")
    with pytest.raises(ValueError, match=r"'CD14' is ambiguous: name one of \(Cd112\)Di, \(Cd114\)Di"):
        find_columns(table, ["CD14"])
    with pytest.warns(UserWarning, match=r"ambiguous.*: CD14 \(\(Cd112\)Di, \(Cd114\)Di\); choose"):
        assert chosen(table) == ["(Cd112)Di", "(Cd114)Di", "CD57"]


@pytest.mark.parametrize(
    ("wanted", "message"),
    [
        (["lenght"], "no column is named 'lenght'; the nearest names are length"),
        (["q"], "there are length, x, x"),
        (["x"], "2 columns have that name"),
        (["kind"], "'kind' holds no numbers"),
        (["length", "LENGTH"], "are the same column"),
    ],
)
def test_names_that_cannot_be_used(read, wanted, message):
    with pytest.raises(ValueError, match=message):
        find_columns(read("length,x,x,kind\n1,2,3,a\n"), wanted)

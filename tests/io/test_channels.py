"""What a cytometer's channels are called, which instrument they come from, and which of them are markers."""

import warnings

import numpy as np
import pytest

from clcluster import read_table
from clcluster.io import Table, default_columns
from clcluster.io.fcs.channel_names import bare_name, is_named_compensated, isotope
from clcluster.io.fcs.channels import is_cytometry
from clcluster.io.fcs.instruments import instrument
from tests.io.fcs_files import copy_of, fcs_bytes

pytestmark = pytest.mark.filterwarnings("error")

AURORA = [f"{laser}{n + 1}-A" for laser, count in (("V", 16), ("B", 14), ("R", 8)) for n in range(count)]


def panel(*channels, keywords=None, values=None):
    """An FCS table of channels given as "name" or "name=marker"."""
    names, _, markers = zip(*(channel.partition("=") for channel in channels), strict=True)
    values = np.random.default_rng(0).normal(300, 200, (200, len(names))) if values is None else values
    return Table(values, list(names), markers=list(markers), keywords=keywords or {})


@pytest.mark.parametrize(
    "name",
    [
        "Comp-PE-A",
        "FJComp-PE-A",
        "<PE-A>",
        "Comp-PE-A :: CD4",
        "<PE-A>: CD4",
        "Comp.PE.A....CD4",
        "X.PE.A.",
        "PE-A Comp",
    ],
)
def test_names_of_compensated_channels(name):
    assert is_named_compensated(name)
    assert bare_name(name) == bare_name("PE-A") != bare_name("PE-H")


@pytest.mark.parametrize("name", ["PE-A", "PE.A", "pe_a", "PE-A :: Comp-1", "PE-A<CD4>"])
def test_other_spellings_of_a_channel(name):
    assert not is_named_compensated(name)
    assert bare_name(name) == bare_name("PE-A")


def test_words_that_only_begin_like_compensated():
    assert not any(map(is_named_compensated, ["Complement", "Comp.1", "component 2", "COMP"]))


def test_isotopes():
    for name in ("Nd142Di", "(Nd142)Di", "142Nd", "142Nd_CD19", "CD19_Nd142", "CD19(Nd142)Dd", "CD112_Nd142"):
        assert isotope(name)[:2] == ("nd", "142"), name
    for name in ("CD112", "Cd86", "B220", "Ki67", "FL10", "Ch89Di", "Y585-A"):
        assert isotope(name)[:2] == ("", ""), name


@pytest.mark.parametrize(
    ("kind", "channels", "model"),
    [
        ("mass", ["Time", "Nd142Di", "Er170Di"], ""),
        ("mass", ["CD45_Y89", "CD3_Er170"], ""),
        ("mass", ["Ch1Di=CD3", "Ch2Di=CD4"], ""),
        ("mass", ["CD3", "CD4"], "DVSSCIENCES-CYTOF-6.7"),
        ("spectral", ["FSC-A", "BV421-A=CD4"], "Aurora"),
        ("spectral", ["FSC-A", "CD4-A"], "LE-ID7000C"),
        ("spectral", ["FSC-A", *AURORA], ""),
        ("spectral", [f"405CH{n}-A" for n in range(1, 33)], ""),
        ("conventional", ["FSC", "FL1", "FL2"], "Cytek xP5"),
        ("conventional", [f"FL{n}-{measure}" for n in range(1, 31) for measure in "AH"], "ZE5"),
        ("conventional", [f"{laser}{n}-{measure}" for laser in "VBR" for n in range(1, 6) for measure in "AHW"], ""),
        ("conventional", [f"{laser}{n}-A" for laser in "UVBYR" for n in range(450, 800, 50)], "FACSymphony A5"),
        ("conventional", ["FSC-A", "PE-A=In115"], ""),
    ],
)
def test_the_instrument_by_names(kind, channels, model):
    assert instrument(panel(*channels, keywords={"$CYT": model})) == kind


def test_the_instrument_by_values():
    rng = np.random.default_rng(0)
    signal = rng.lognormal(4, 1, (1000, 3)) * (rng.random((1000, 3)) < 0.4)
    counts, light = signal + rng.normal(0, 1, signal.shape), 100 * signal + rng.normal(0, 80, signal.shape)
    assert instrument(panel("CD3", "CD4", "CD8", values=counts)) == "mass"
    assert instrument(panel("CD3", "CD4", "CD8", values=light)) == "conventional"
    assert instrument(panel("CD3", "CD4", "CD8", values=1 + signal)) == "conventional"  # a logarithmic amplifier
    assert instrument(panel("SSC", "CD4", "CD8", values=counts)) == "conventional"


@pytest.mark.shared
def test_the_instruments_of_real_files(shared):
    paths = sorted(shared.glob("data/**/*.fcs"))
    assert len(paths) >= 24
    for path in paths:
        table, kind = read_table(path), "mass" if path.name.startswith(("cytof", "PBMC")) else "conventional"
        assert instrument(table) == kind, path.name
        if kind == "mass" or path.name.startswith(("diva_mouse_raw", "Activation", "calibur", "accuri")):
            nameless = Table(table.values, [f"column{n}" for n in range(len(table.columns))])
            assert instrument(nameless) == kind, path.name


def used(table):
    return [table.columns[position] for position in default_columns(table)[0]]


def exported(*headings):
    return Table(panel(*headings).values, list(headings))


def marked(layout):
    """The channels of "*used, left out, ...", and the names of those with a star."""
    channels = layout.split(", ")
    return [one.lstrip("*") for one in channels], [one[1:].partition("=")[0] for one in channels if one[0] == "*"]


LAYOUTS = [
    # A dye counts once.
    "FSC-A, *FL1-A, FL1-H, *FL2-A",
    "FITC-H, FITC-W, *FITC-A, *PE-H",
    "FSC-H, *FL1-H, *FL2-H, FL2-W",
    "FS INT, FL1 PEAK, *FL1 INT, FL1 TOF, *FL10 PEAK",
    "*FL 1 Area, FL 1 Height, *FL2-Area, FL2-Lin_Height",
    "FSC.A, *PE.Cy7.A, PE.Cy7.H, *PE.A",
    "FSC-A, FITC-A, FITC-H, *Comp-FITC-A, PE-A, *FJComp-PE-A, APC-A, *<APC-A>, *BV421-A",
    # Channels that are no markers.
    "Event_length, *CD45_Y89, *Ki67_Er168, empty_Pd104, empty_Ir191, beadst_beadDist, PhenoGraph, tsne_1",
    "*Nd142Di, *Er170Di, Xe131Di, Ba138Di, Ce140Di, Ir191Di, Pt195Di, 190BCKG",
    "*X142Nd_CD19, X145Nd, X.Sm147.Di, *X153Eu_CD62L_beads, X140Ce_EQ, X120Sn_Environ",
    "*FITC-A, *PE-A, t-SNE 1, optsne_2, UMAP1, umap_x, FlowSOM_metacluster, SampleID, label_2, TLSW, TimeMSW",
    "*FITC-A, PC1, PC2, PC5",
    "*FITC-A, *PC5, *PC7",
    # Raw detectors go only where there are unmixed channels.
    ", ".join(["FSC-A", *AURORA, "*BV421-A", "*Spark Blue 550-A", "AF-A"]),
    ", ".join(["FSC-A", *AURORA[::4], "*CD4", "*Foxp3"]),
    ", ".join(["FSC-A", *(f"*{name}" for name in AURORA), "V1-H"]),
    "FSC-A, *V1-A, *B1-A, *GFP-A",
    # A detector's name alone says little.
    "FSC-A, *7-AAD-A, *DAPI-A, *PE-A, Zombie NIR-A",
    "FSC-A, *CD4, *CD8, 7-AAD, DAPI-A",
    "FSC-A, *CD3, *CD4, *CD8, *HLA-A, *Siglec-H, *B220, *Gr1, *IL-17, *IL-17 A, *CD112, Qdot 605-A",
    # The only dye stays.
    "FSC-A, *Live/Dead-A, Live/Dead-H, Time",
    "Event_length, *Ir191Di",
]


@pytest.mark.parametrize("make", [panel, exported])
@pytest.mark.parametrize("layout", LAYOUTS, ids=lambda layout: layout[-40:])
def test_layouts_without_marker_names(make, layout):
    channels, expected = marked(layout)
    assert used(make(*channels)) == expected
    assert used(make(*channels[::-1])) == expected[::-1]


@pytest.mark.parametrize(
    "layout",
    [
        "*FL1-A=CD4, FL1-H=CD4, *FL2-A=CD8-A, FL2-H=CD8-H, FL2-W=CD8-W",
        "*FL1-A, FL1-H=CD4, *FL2-A=CD8, *FL3-A=CD3, FL4-A, FL4-H=Live/Dead",
        "FSC-A, *P1=CD4-A, P2=CD4-H, P3=CD4-W",
        "FITC-A=CD4, *Comp-FITC-A, PE-A=CD8, *Comp-PE-A, APC-A=l/d, Comp-APC-A",
        "*FL1-H=CD4, *FL2-H=CD8, FL3-H=FL3-Height",
        "*Nd142Di=142Nd_CD19, Sn120Di=120Sn, Nd145Di=145Nd, Er170Di=170Er, Sm147Di=empty, *Cd112Di=CD3",
        "*PE-A=CD4, 7-AAD-A, *APC-A",
        "*PE-A=CD4, *7-AAD-A=CD69, *FITC-A=label",
        "*FL1-A=CD3, *FL2-A=CD4, *FL3-A=Foxp3, FL4-A, FL5-A=NA, FL6-A=NA, FL7-A",
        "FSC-A, *FL3-A=PI, FL3-H=PI",
        ", ".join([*AURORA, "*BV421-A=CD4", "*PE-A=CD8"]),
    ],
    ids=lambda layout: layout[-40:],
)
def test_layouts_with_marker_names(layout):
    channels, expected = marked(layout)
    assert used(panel(*channels)) == expected
    assert [
        name.partition(" :: ")[0] for name in used(exported(*(c.replace("=", " :: ") for c in channels)))
    ] == expected


def test_a_logarithmic_amplifier_comes_first():
    for linear, logarithmic in ("FL1 Lin", "FL1 Log"), ("FL1-A", "FL1-H"):
        keywords = {"$P1N": linear, "$P1E": "0.0,0.0", "$P2N": logarithmic, "$P2E": "4,1"}
        assert used(panel(linear, logarithmic, keywords=keywords)) == [logarithmic]
    assert used(panel("GRN-HLin", "GRN-HLog")) == ["GRN-HLin"]  # logarithms that a program took of the same values
    assert used(exported("FS Lin", "FL1 Lin", "FL1 Log")) == ["FL1 Log"]


def test_values_that_are_no_signal():
    rng, ticks = np.random.default_rng(0), 37 * np.arange(50_000)
    columns = {
        "FL1-A": rng.normal(300, 200, len(ticks)),
        "Nd142Di": rng.poisson(0.5, len(ticks)),
        "rare": np.where(np.arange(len(ticks)) == 30_001, 7.5, 0),
        "FL2-A": 0 * ticks,
        "FL3-A": 0 * ticks + 1.5,
        "P6": ticks % 1024,
        "P7": ticks >> 20,
        "mine": rng.integers(1, 30, len(ticks)),
    }
    positions, left_out = default_columns(panel(*columns, values=np.column_stack(list(columns.values()))))
    assert positions == [0, 1, 2]
    assert [reason for _, reason in left_out] == ["constant", "constant", "time", "time", "derived"]


def test_the_only_dye_beside_channels_without_signal():
    values = np.column_stack([np.random.default_rng(0).normal(300, 200, 50), np.zeros(50), np.arange(50) // 20])
    assert used(panel("FL3-A=7-AAD", "FL1-A", "P3", values=values)) == ["FL3-A"]


def test_a_labelled_copy_has_the_channels_of_its_original(save, tmp_path):
    values = np.random.default_rng(0).normal(300, 200, (10, 2))
    copy = copy_of(save(fcs_bytes(values, ["FL1-A", "FL2-A"])), tmp_path, {"label": np.arange(10) % 3})
    assert used(read_table(copy)) == ["FL1-A", "FL2-A"]


@pytest.mark.parametrize("heading", ["Nd143", "Pb206_Pb204", "Cd86", "APC", "vitamin A", "a :: b", "Comp.1", "x<5>"])
def test_other_fields_headings_are_not_a_cytometers(heading):
    assert not is_cytometry(exported(heading, "width"))


@pytest.mark.shared
@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("cytometry/accuri_c6.fcs", ["FL1-A", "FL2-A", "FL3-A", "FL4-A"]),
        ("cytometry/calibur_E07.fcs", ["FL1-H", "FL2-H", "FL3-H", "FL4-H"]),
        ("cytometry/macsquant_offset.fcs", ["FL7-A"]),
        ("studies/activation/Activation_1.fcs", slice(6, 17)),  # with 7-AAD-A, which carries CD69
        ("studies/pbmc/PBMC_patient1_Ref.fcs", slice(None)),
    ],
)
def test_the_channels_of_real_files(shared, name, expected):
    table = read_table(shared / "data" / name)
    assert used(table) == (table.columns[expected] if isinstance(expected, slice) else expected)


@pytest.mark.shared
@pytest.mark.parametrize("name", ["diva_mouse_raw.fcs", "cytof_stim.fcs", "accuri_c6.fcs", "cytek_24bit.fcs"])
def test_an_export_has_the_channels_of_its_fcs_file(shared, name):
    table = read_table(shared / "data/cytometry" / name)
    headings = [" :: ".join(filter(None, pair)) for pair in zip(table.columns, table.markers, strict=True)]
    with warnings.catch_warnings(action="ignore"):  # CD14 is on two isotopes
        assert default_columns(Table(table.values, headings))[0] == default_columns(table)[0]

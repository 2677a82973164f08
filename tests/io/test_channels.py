"""What a cytometer's channels are called, which instrument they come from, and which of them are markers."""

import numpy as np
import pytest

from clcluster import read_table
from clcluster.io import Table
from clcluster.io.channels import bare_name, instrument, is_named_compensated, isotope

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
        assert isotope(name) == ("nd", "142"), name
    for name in ("CD112", "Cd86", "B220", "Ki67", "FL10", "Ch89Di", "Y585-A"):
        assert isotope(name) == ("", ""), name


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

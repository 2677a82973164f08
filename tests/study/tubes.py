"""A small flow cytometry study with known answers: three mice, each with a control and a treated tube.

Treatment halves the B cells, and makes a tenth of the CD8 T cells bright in CD69. The files name no markers.
"""

from copy import deepcopy
from pathlib import Path

import numpy as np

from clcluster import SOM, workflow
from tests.io.fcs_files import fcs_bytes

PANEL = {"FL1-A": "CD3", "FL2-A": "CD4", "FL3-A": "CD8", "FL4-A": "CD69", "FL5-A": "Zombie"}
CHANNELS = ["Time", "FSC-A", "FSC-H", "SSC-A", *PANEL]
SPILLOVER = np.eye(5) + 0.1 * np.eye(5, k=1)
FILES = [f"m{mouse}_{group}.fcs" for mouse in (1, 2, 3) for group in ("control", "treated")]
SHEET = {
    "file": FILES,
    "group": ["control", "treated"] * 3,
    "mouse": [f"mouse {n}" for n in (1, 1, 2, 2, 3, 3)],
}
CELLS = ["CD4 T", "CD8 T", "B"]
READY_GATES = ["cells", "singlets", "live"]
DESCRIBED = {"samples": "tubes/samples.csv", "panel": "tubes/panel.csv"}
FLAGS = ["tubes", "--samples", "tubes/samples.csv", "--panel", "tubes/panel.csv"]
GATE_FLAGS = [word for gate in READY_GATES for word in ("--gate", gate)]
_BRIGHT = {"CD4 T": [0, 1], "CD8 T": [0, 2], "dead": [4]}


def events(rng, treated=False):
    """What each event is, and its true value in each channel."""
    sizes = {"CD4 T": 400, "CD8 T": 300, "B": 150 if treated else 300, "debris": 200, "doublet": 60, "dead": 100}
    kinds = rng.permutation(np.repeat(list(sizes), rng.poisson(list(sizes.values()))))
    dyes = rng.normal(30, 30, (len(kinds), 5))
    for kind, columns in _BRIGHT.items():
        dyes[np.ix_(kinds == kind, columns)] = 9000 * rng.lognormal(0, 0.2, (np.sum(kinds == kind), len(columns)))
    dyes[treated & (kinds == "CD8 T") & (rng.random(len(kinds)) < 0.1), 3] += 5000
    height = np.where(kinds == "debris", 8000, 70_000) * rng.lognormal(0, 0.12, len(kinds))
    area = height * np.where(kinds == "doublet", 2, 1.1) * rng.lognormal(0, 0.02, len(kinds))
    return kinds, np.column_stack([np.arange(len(kinds)), area, height, rng.normal(30_000, 5000, len(kinds)), dyes])


def save_tube(path, values, **keywords):
    recorded = np.column_stack([values[:, :4], values[:, 4:] @ SPILLOVER])
    keywords = {"SPILL": ",".join(["5", *PANEL, *map(str, SPILLOVER.flat)]), "$TIMESTEP": 0.01, **keywords}
    Path(path).write_bytes(fcs_bytes(recorded, CHANNELS, keywords))


def save_sheet(path, columns, delimiter=",", **options):
    rows = [list(columns), *zip(*columns.values(), strict=True)]
    Path(path).write_text("".join(delimiter.join(map(str, row)) + "\n" for row in rows), **options)
    return path


def save_tubes():
    Path("tubes").mkdir()
    rng, every = np.random.default_rng(0), []
    for name in FILES:
        kinds, values = events(rng, "treated" in name)
        save_tube(f"tubes/{name}", values)
        every.append(kinds)
    save_sheet("tubes/samples.csv", SHEET)
    classes = ["type"] * 3 + ["state", "none"]
    save_sheet("tubes/panel.csv", {"fcs_colname": PANEL, "antigen": PANEL.values(), "marker_class": classes})
    return np.concatenate(every)


def clustered(metaclusters=3, **options):
    study = workflow.read_study("tubes", **{**DESCRIBED, "gate": READY_GATES, **options})
    return study.cluster(SOM((3, 3), random_state=0), metaclusters)


def labels_of(found, kinds):
    """The commonest label of each kind of cell."""
    return {kind: int(np.median(found.labels[kinds == kind])) for kind in CELLS}


def save_workspace(path, thresholds=(35_000,) * 6):
    """A FlowJo workspace with the populations Cells, and Live within that. Each file has its own threshold."""
    import flowkit as fk
    from lxml import etree

    session = fk.Session()
    session.add_samples([fk.Sample(f"tubes/{name}", sample_id=name) for name in FILES])
    session.add_comp_matrix("spill", fk.Matrix(SPILLOVER, list(PANEL)))
    session.add_transform("linear", fk.transforms.LinearTransform(262_144, 0))
    session.add_transform("biex", fk.transforms.WSPBiexTransform(width=-100))
    session.add_gate(fk.gates.RectangleGate("Cells", [fk.Dimension("FSC-A", "uncompensated", "linear", 0)]), ("root",))
    axes = [fk.Dimension(channel, "spill", "biex") for channel in ("FL5-A", "FL1-A")]
    session.add_gate(
        fk.gates.PolygonGate("Live", axes, [(10, 10), (1800, 10), (1100, 4000), (10, 4000)]), ("root", "Cells")
    )
    session.export_wsp(str(path), "All Samples")
    document = etree.parse(path)  # FlowJo gives each sample its matrix, which FlowKit's export leaves out
    for sample, low in zip(document.find("SampleList"), thresholds, strict=True):
        size = sample.find(".//{*}RectangleGate/{*}dimension")
        size.set(size.keys()[0], str(low))
        sample.append(deepcopy(document.find("Matrices")[0]))
    document.write(path)

"""Write a simulated mass cytometry study into the folder pbmc: eight FCS files, samples.csv and panel.csv.

It has the design of the study of Bodenmiller et al. (2012) that CATALYST ships: blood of four patients, at rest ("Ref")
and stimulated ("BCRXL"). Here, stimulation raises pS6 in the B cells, and a third of the monocytes are lost.
"""

from pathlib import Path

import numpy as np
from simulate_cytometry import write_fcs

TYPE = {"In115Di": "CD45", "Cd110Di": "CD3", "Nd145Di": "CD4", "Sm147Di": "CD20", "Nd148Di": "CD33"}
TYPE |= {"Eu151Di": "CD123", "Gd160Di": "CD14", "Yb174Di": "HLA-DR", "Yb176Di": "CD7"}
STATE = {"Nd142Di": "pNFkB", "Er168Di": "pErk", "Yb172Di": "pS6"}

# Each population's share at rest, and the mean counts of the markers that it carries.
POPULATIONS = {
    "CD4 T": (0.33, {"CD3": 80, "CD4": 120, "CD7": 60}),
    "CD8 T": (0.21, {"CD3": 70, "CD7": 90}),
    "NK": (0.12, {"CD7": 130}),
    "monocytes": (0.12, {"CD14": 60, "CD33": 50, "HLA-DR": 70, "CD4": 15}),
    "B": (0.08, {"CD20": 180, "HLA-DR": 70}),
    "dendritic": (0.03, {"CD33": 50, "HLA-DR": 200}),
    "plasmacytoid": (0.02, {"CD123": 120, "HLA-DR": 60, "CD4": 60}),
    "basophils": (0.01, {"CD123": 120}),
    "debris": (0.08, {"CD45": 5}),
}
EVERY_CELL = {"CD45": 500, "pNFkB": 20, "pErk": 8, "pS6": 7}


def simulate(is_stimulated, rng, n_events=5000):
    """One sample's counts in each channel. Samples differ a little in their shares and their staining."""
    names, panel = np.array(list(POPULATIONS)), TYPE | STATE
    odds = np.array([share for share, _ in POPULATIONS.values()]) * rng.lognormal(0, 0.05, len(names))
    odds[names == "monocytes"] *= 2 / 3 if is_stimulated else 1
    members = rng.choice(len(names), n_events, p=odds / odds.sum())
    channels = {}
    for channel, marker in panel.items():
        means = np.array([(EVERY_CELL | levels).get(marker, 0.3) for _, levels in POPULATIONS.values()], float)
        means[names == "B"] *= 20 if is_stimulated and marker == "pS6" else 1
        counts = rng.poisson(means[members] * rng.lognormal(0, 0.05) * rng.lognormal(0, 0.4, n_events))
        channels[channel] = counts - rng.random(n_events)  # as the instrument's software blurs them
    return channels


def main():
    folder, rng = Path("pbmc"), np.random.default_rng(0)
    folder.mkdir(exist_ok=True)
    samples = ["file_name,condition,patient_id"]
    for patient in range(1, 5):
        for condition in ("Ref", "BCRXL"):
            name = f"patient{patient}_{condition}.fcs"
            write_fcs(folder / name, simulate(condition == "BCRXL", rng))
            samples.append(f"{name},{condition},Patient{patient}")
    panel = ["fcs_colname,antigen,marker_class"]
    panel += [
        f"{channel},{marker},{'type' if channel in TYPE else 'state'}" for channel, marker in (TYPE | STATE).items()
    ]
    for name, lines in ("samples.csv", samples), ("panel.csv", panel):
        (folder / name).write_text("\n".join([*lines, ""]), "ascii")
    print("Wrote eight FCS files, samples.csv and panel.csv to the folder pbmc")


if __name__ == "__main__":
    main()

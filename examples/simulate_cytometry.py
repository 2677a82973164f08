"""Write two simulated blood samples, control.fcs and treated.fcs, as a flow cytometer records them.

The events are raw: linear, noisy, and with each dye spilling into the next detector. The population that each control
event was drawn from goes to control_gates.csv.
"""

from pathlib import Path

import numpy as np

PANEL = {"FITC-A": "CD3", "PE-A": "CD4", "PerCP-A": "CD8", "PE-Cy7-A": "CD19", "APC-A": "CD56", "BV421-A": "CD14"}
SPILLOVER = np.eye(6) + 0.15 * np.eye(6, k=1) + 0.02 * np.eye(6, k=-1)

# The mean signal of each marker that a population carries, and its number of events in the two samples.
POPULATIONS = {
    "CD4 T": ({"CD3": 9000, "CD4": 7000}, 8000, 8000),
    "CD8 T": ({"CD3": 8000, "CD8": 15000}, 4400, 4400),
    "monocytes": ({"CD14": 20000, "CD4": 800}, 3600, 4400),
    "B": ({"CD19": 6000}, 2400, 400),
    "NK": ({"CD56": 4000, "CD8": 500}, 1400, 2600),
    "NKT": ({"CD3": 7000, "CD56": 3000}, 200, 200),
}


def simulate(sizes, rng):
    """Each event's population, and its value in each channel."""
    members = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    means = np.array([[levels.get(marker, 30) for marker in PANEL.values()] for levels, *_ in POPULATIONS.values()])
    signals = means[members] * rng.lognormal(0, 0.35, (len(members), len(PANEL)))
    recorded = signals @ SPILLOVER + rng.normal(0, 70, signals.shape)
    channels = {
        "Time": np.arange(len(members)),
        "FSC-A": rng.normal(90_000, 12_000, len(members)),
        "SSC-A": rng.normal(40_000, 7_000, len(members)),
    }
    return np.array(list(POPULATIONS))[members], channels | dict(zip(PANEL, recorded.T, strict=True))


def write_fcs(path, channels, markers=(), more_keywords=()):
    """An FCS 3.1 file is a header of offsets, a text segment of keywords, and the events."""
    events = np.column_stack(list(channels.values())).astype("<f4")
    text_start, data_start = 58, 2048
    data_end = data_start + events.nbytes - 1
    keywords = {
        **dict.fromkeys(["$BEGINANALYSIS", "$ENDANALYSIS", "$BEGINSTEXT", "$ENDSTEXT", "$NEXTDATA"], 0),
        "$BEGINDATA": data_start,
        "$ENDDATA": data_end,
        "$BYTEORD": "1,2,3,4",
        "$DATATYPE": "F",
        "$MODE": "L",
        "$PAR": len(channels),
        "$TOT": len(events),
        **dict(more_keywords),
    }
    for n, name in enumerate(channels, 1):
        keywords |= {f"$P{n}N": name, f"$P{n}B": 32, f"$P{n}E": "0,0", f"$P{n}R": 262_144}
        if name in markers:
            keywords[f"$P{n}S"] = markers[name]
    text = "/" + "".join(f"{key}/{value}/" for key, value in keywords.items())
    offsets = [text_start, text_start + len(text) - 1, data_start, data_end, 0, 0]
    header = "FCS3.1    " + "".join(f"{offset:8}" for offset in offsets)
    Path(path).write_bytes((header + text).ljust(data_start).encode("ascii") + events.tobytes())


def main():
    rng = np.random.default_rng(0)
    _, control_sizes, treated_sizes = zip(*POPULATIONS.values(), strict=True)
    gates, control = simulate(control_sizes, rng)
    _, treated = simulate(treated_sizes, rng)
    matrix = {"$SPILLOVER": ",".join([str(len(PANEL)), *PANEL, *map(str, SPILLOVER.flat)])}
    write_fcs("control.fcs", control, PANEL, matrix)
    write_fcs("treated.fcs", treated, PANEL, matrix)
    Path("control_gates.csv").write_text("\n".join(["gate", *gates, ""]), "ascii")
    print("Wrote control.fcs, treated.fcs and control_gates.csv")


if __name__ == "__main__":
    main()

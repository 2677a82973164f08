"""Draw the results of sweeps side by side: python -m benchmarks.chart --help."""

import argparse
import json
import re
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.patches import Patch

NAMES = {"gmm": "mixture", "som": "SOM", "meanshift": "mean shift", "rbm": "RBM", "sssim": "SSSim"}
COLOURS = dict(zip(NAMES, ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9"], strict=True))
_SAME_FOR_ALL = r", \d+ (iterations|epochs) .*|, bandwidth .*|a map of | components| hidden units|loat"


def draw(axes, title, cells):
    """A bar for each cell that has a peer: the fastest peer's time, divided by clcluster's."""
    compared = {name: cell for name, cell in cells.items() if len(cell["seconds"]) > 1}
    for place, (name, cell) in enumerate(compared.items()):
        ours, *peers = cell["seconds"].values()
        ratio = min(peers) / ours
        axes.barh(place, ratio - 1, left=1, color=COLOURS[name.rpartition("-")[0]])
        text = f" {ratio:.{2 if ratio < 1.2 else 1 if ratio < 10 else 0}f}x, in {ours * 1e3:,.{int(ours < 0.01)}f} ms"
        axes.text(max(ratio, 1), place, text, va="center", fontsize=7.5)
    labels = [re.sub(_SAME_FOR_ALL, "", cell["workload"]) for cell in compared.values()]
    axes.set_yticks(range(len(labels)), labels, fontsize=7.5)
    axes.set(xscale="log", ylim=(len(labels) - 0.4, -0.6), title=title, xlabel="speed, relative to the fastest peer")
    axes.set_xlim(min(0.5, axes.get_xlim()[0]), 8 * axes.get_xlim()[1])
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.axvline(1, color="black", linewidth=0.8)
    axes.spines[["top", "right"]].set_visible(False)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.chart", description=__doc__.partition(":")[0])
    parser.add_argument("results", nargs="+", type=Path, help="files from benchmarks.sweep --out")
    parser.add_argument("--out", type=Path, required=True, help="the picture")
    options = parser.parse_args()
    sweeps = [json.loads(path.read_text()) for path in options.results]
    height = 1.5 + 0.16 * max(len(sweep["cells"]) for sweep in sweeps)
    figure = Figure(figsize=(6.2 * len(sweeps), height), layout="constrained")
    for axes, path, sweep in zip(
        figure.subplots(1, len(sweeps), squeeze=False)[0], options.results, sweeps, strict=True
    ):
        draw(axes, path.stem.replace("_", " "), sweep["cells"])
    keys = [Patch(color=COLOURS[name], label=label) for name, label in NAMES.items()]
    figure.legend(handles=keys, loc="outside lower center", ncols=len(keys), frameon=False)
    figure.savefig(options.out, dpi=110)


if __name__ == "__main__":
    main()

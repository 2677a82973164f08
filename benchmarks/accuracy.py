"""How well default settings find known populations, on public data sets that lie beside the checkout.

python -m benchmarks.accuracy [--data FOLDER] [--resamples N] [--only som|metaclusters|meanshift|umap]
"""

import argparse
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from sklearn.datasets import load_digits
from sklearn.manifold import trustworthiness
from sklearn.metrics import adjusted_rand_score
from sklearn.metrics.cluster import contingency_matrix
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier

import clcluster
from benchmarks.harness import installed
from clcluster import io

DATA = Path(__file__).resolve().parents[2] / "shared/data"
POINT_SETS = ["R15", "D31", "s-set1", "hepta", "aggregation", "flame"]
_DIVA_MARKERS = ["CD8", "TCRyd", "TCRb", "NK1/1", "CD4", "CD19", "CD3"]
_UNGATED = ["Unlabeled", "-1"]


class Sample(NamedTuple):
    rows: np.ndarray
    gates: np.ndarray
    n_groups: int

    @property
    def gated(self):
        return ~np.isin(self.gates, _UNGATED)

    def take(self, rows):
        return Sample(self.rows[rows], self.gates[rows], self.n_groups)

    def resampled(self, seed):
        """Nine tenths of the cells. The default map draws nothing at random, so this is what shows its luck."""
        return self.take(np.random.default_rng(seed).permutation(len(self.rows))[: len(self.rows) * 9 // 10])

    def f1_scores(self, labels):
        """Each gate's F1 on the gated cells, with clusters matched to gates one to one so that the sum is greatest."""
        gates = self.gates[self.gated]
        counts = contingency_matrix(gates, labels[self.gated])
        scores = 2 * counts / (counts.sum(axis=1, keepdims=True) + counts.sum(axis=0))
        matched, (rows, columns) = np.zeros(len(scores)), linear_sum_assignment(scores, maximize=True)
        matched[rows] = scores[rows, columns]
        return dict(zip(np.unique(gates), matched, strict=True))

    def mean_f1(self, labels):
        return np.mean(list(self.f1_scores(labels).values()))

    def rand_index(self, labels):
        return adjusted_rand_score(self.gates[self.gated], labels[self.gated])


def cytometry_samples(data):
    folder = data / "cytometry"
    diva = io.compensate(io.read_table(folder / "diva_mouse_raw.fcs"))
    markers = np.asarray(diva.values, np.float64)[:, io.find_columns(diva, _DIVA_MARKERS)]
    gates = np.loadtxt(folder / "diva_mouse_gates.csv", str, delimiter=",", quotechar='"')

    def from_text(name, first_marker, n_groups):
        cells = np.loadtxt(folder / name, str, delimiter=",", skiprows=1)
        return Sample(cells[:, first_marker:-1].astype(np.float64), cells[:, -1], n_groups)

    return {
        "Diva": Sample(np.arcsinh(markers / 150), gates, 10),
        "Samusik": from_text("samusik_2000.csv", 1, 24),
        "HIPC 1228": from_text("hipc_1228.csv.gz", 0, 20),
        "HIPC 1369": from_text("hipc_1369.csv.gz", 0, 20),
    }


def with_few_nk_cells(diva, seed):
    """The gated cells, with only 30 of the NK cells."""
    is_nk = diva.gates == "NK cells"
    kept = diva.gated & ~is_nk
    kept[np.random.default_rng(seed).choice(np.flatnonzero(is_nk), 30, replace=False)] = True
    return diva.take(kept)


def point_set(data, name):
    """The rows, and their classes."""
    lines = (data / f"points/{name}.arff").read_text().splitlines()
    cells = np.array([line.split(",") for line in lines if line[:1].strip() not in ("", "%", "@")])
    return cells[:, :-1].astype(np.float64), cells[:, -1]


def som_labels(sample, seed=0, precision="single"):
    som = clcluster.SOM(random_state=seed, precision=precision).fit(sample.rows)
    return som.metacluster(sample.n_groups, som.labels_)


def flowsom_labels(sample, seed):
    from flowsom.models import FlowSOMEstimator

    return np.asarray(FlowSOMEstimator(n_clusters=sample.n_groups, seed=seed).fit_predict(sample.rows))


def report_som(data, n_resamples):
    samples = cytometry_samples(data)
    contenders = {"clcluster": som_labels} | ({"flowsom": flowsom_labels} if installed("flowsom") else {})
    for contender, cluster in contenders.items():
        print(f"\n{contender}: mean F1 and adjusted Rand index (median of 5 seeds); F1 of {n_resamples} resamples")
        medians = []
        for name, sample in samples.items():
            runs = [cluster(sample, seed) for seed in range(5)]
            f1, index = np.median([(sample.mean_f1(labels), sample.rand_index(labels)) for labels in runs], axis=0)
            parts = map(sample.resampled, range(n_resamples))
            others = [part.mean_f1(cluster(part, seed)) for seed, part in enumerate(parts)]
            print(f"  {name:12}{f1:7.3f}{index:7.3f}{np.mean(others):9.3f} ± {np.std(others):.3f}")
            medians.append(f1)
        draws = [with_few_nk_cells(samples["Diva"], seed) for seed in range(5)]
        rare = [draw.f1_scores(cluster(draw, seed))["NK cells"] for seed, draw in enumerate(draws)]
        print(
            f"  {'average':12}{np.mean(medians):7.3f}\n  {'30 NK cells':12}{np.median(rare):7.3f} of", np.round(rare, 2)
        )


def report_metaclusters(data):
    print("\nmetaclusters='auto': the number chosen and its mean F1, beside the usual number and its")
    for name, sample in cytometry_samples(data).items():
        table = io.Table(sample.rows, [f"marker {n}" for n in range(sample.rows.shape[1])], chosen=True)
        found = clcluster.workflow.read_study(table).cluster(clcluster.SOM(random_state=0), "auto")
        chosen, usual = (sample.mean_f1(one.labels) for one in (found, found.regroup(sample.n_groups)))
        print(f"  {name:12}{found.curve.chosen:4}{chosen:7.3f}{sample.n_groups:6}{usual:7.3f}")


def report_meanshift(data):
    print("\nmean shift: the bandwidth, the clusters and the adjusted Rand index")
    settings = {
        "auto": {"bandwidth": "auto"},
        "auto, Gaussian": {"bandwidth": "auto", "kernel": "gaussian"},
        "scikit-learn's": {},
    }
    print(" " * 14, *(f"{title:>22}" for title in settings))
    for name in POINT_SETS:
        rows, classes = point_set(data, name)
        models = [clcluster.MeanShift(**options, precision="single").fit(rows) for options in settings.values()]
        found = [(m.bandwidth_, len(m.cluster_centers_), adjusted_rand_score(classes, m.labels_)) for m in models]
        print(f"  {name:12}", *("{:11.4g}{:4}{:7.3f}".format(*figures) for figures in found))


def embedded_sets(data):
    """Rows and their known labels, by name."""
    images, cells = np.load(data / "points/mnist_5k.npz"), pd.read_csv(data / "cytometry/hipc_1228.csv.gz")
    sets = {
        "digits": load_digits(return_X_y=True),
        "mnist": (images["X"], images["y"]),
        "hipc": (cells.drop(columns="gate"), cells.gate.factorize()[0]),
    }
    return {name: (np.array(X, np.float32, order="C"), labels) for name, (X, labels) in sets.items()}


def embedding_quality(X, labels, embedding):
    """The trustworthiness of up to 4,000 rows, and a classifier's accuracy in five folds. Both take 15 neighbours."""
    judged, folds = (
        np.random.default_rng(0).permutation(len(X))[:4000],
        StratifiedKFold(5, shuffle=True, random_state=0),
    )
    accuracy = cross_val_score(KNeighborsClassifier(15), embedding, labels, cv=folds).mean()
    return trustworthiness(X[judged], embedding[judged], n_neighbors=15), accuracy


def report_umap(data):
    kinds = {"clcluster": clcluster.UMAP} | ({"umap-learn": import_module("umap").UMAP} if installed("umap") else {})
    for name, (X, labels) in embedded_sets(data).items():
        for contender, kind in kinds.items():
            scores = [embedding_quality(X, labels, kind(random_state=seed).fit_transform(X)) for seed in range(5)]
            trust, accuracy = np.median(scores, axis=0)
            print(f"{name:8}{contender:12}trustworthiness {trust:.4f}, accuracy {accuracy:.1%}", flush=True)


def report_modules():
    planted = np.repeat([*range(6), -1], [50] * 6 + [300])
    for n_samples in 6, 8, 10, 12, 20:
        scores = []
        for rng in map(np.random.default_rng, range(10)):
            signals = rng.normal(size=(6, n_samples))[planted] * (planted >= 0)[:, None]
            genes = clcluster.workflow.read_genes(signals + rng.normal(0, 0.3, signals.shape))
            scores.append(adjusted_rand_score(planted, genes.network().labels))
        print(f"{n_samples:3} samples: ARI {np.mean(scores):.2f}", flush=True)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.accuracy", description=__doc__.splitlines()[0])
    parser.add_argument(
        "--only", choices=["som", "metaclusters", "meanshift", "umap", "modules"], help="by default, all"
    )
    parser.add_argument("--data", type=Path, default=DATA, help="the folder that holds cytometry/ and points/")
    parser.add_argument("--resamples", type=int, default=10, help="of each cytometry sample (default 10)")
    options = parser.parse_args()
    if not options.data.is_dir():
        parser.error(f"{options.data} is missing. Name the folder of data sets with --data.")
    if options.only in (None, "som"):
        report_som(options.data, options.resamples)
    if options.only in (None, "metaclusters"):
        report_metaclusters(options.data)
    if options.only in (None, "meanshift"):
        report_meanshift(options.data)
    if options.only in (None, "umap"):
        report_umap(options.data)
    if options.only in (None, "modules"):
        report_modules()


if __name__ == "__main__":
    main()

"""Time each picture of large data, from the arrays to a PNG file: python -m benchmarks.pictures

The peers are what one would write with matplotlib and NumPy alone.
"""

import argparse
import io
from functools import partial
from statistics import median

import numpy as np
from matplotlib.figure import Figure

import clcluster
from benchmarks.harness import seconds
from clcluster import plot


def png(draw):
    figure = Figure(figsize=(7, 6), layout="constrained")
    draw(ax=figure.add_subplot())
    figure.savefig(io.BytesIO(), dpi=200)


def of_rows(n_rows, n_features=16, n_clusters=30):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n_rows, n_features), np.float32)
    labels = rng.integers(n_clusters, size=n_rows)
    X += rng.normal(0, 3, (n_clusters, n_features)).astype(np.float32)[labels]
    mixture = clcluster.GaussianMixture(n_clusters, random_state=0).fit(X[:20_000])
    print(f"{n_rows:,} rows x {n_features} features, {n_clusters} clusters")
    yield "scatter", partial(plot.scatter, X)
    yield "  matplotlib's hist2d", lambda ax: ax.hist2d(X[:, 0], X[:, 1], 300, norm="log")
    yield "scatter, with labels and ellipses", partial(plot.scatter, X, mixture, labels=labels)
    yield "heatmap", partial(plot.heatmap, X, labels)
    yield "  np.median and imshow", lambda ax: ax.imshow([np.median(X[labels == n], 0) for n in range(n_clusters)])


def of_genes(n_genes, n_conditions=30, n_modules=40):
    rng = np.random.default_rng(0)
    modules = rng.integers(n_modules, size=n_genes)
    genes = rng.normal(size=(n_modules, n_conditions))[modules] + rng.normal(0, 0.3, (n_genes, n_conditions))
    genes = genes.astype(np.float32)
    scores, edges = clcluster.sssim(genes, reference="rms"), clcluster.sssim_edges(genes, 0.85, reference="rms")
    print(f"{n_genes:,} genes")
    yield "similarity", partial(plot.similarity, scores)
    yield "similarity, with modules", partial(plot.similarity, scores, modules)
    yield f"similarity, of {edges.nnz:,} edges", partial(plot.similarity, edges)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.pictures", description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--genes", type=int, default=20_000)
    parser.add_argument("--repeats", type=int, default=3, help="the median is shown (default 3)")
    options = parser.parse_args()
    for pictures in (of_rows(options.rows), of_genes(options.genes)):
        for name, draw in pictures:
            print(f"  {name:36}{median(seconds(png, draw) for _ in range(options.repeats)):6.2f} s", flush=True)


if __name__ == "__main__":
    main()

"""A batch SOM written as its definition, in double precision, to judge the kernels by."""

import numpy as np


def unit_distances(shape, lattice="rectangular", toroid=False):
    row, column = np.indices(shape).reshape(2, -1)
    height = 0.75**0.5 if lattice == "hexagonal" else 1
    points = np.c_[column + (lattice == "hexagonal") * (row % 2) / 2, row * height]
    wraps = [-1, 0, 1] if toroid else [0]
    copies = [points + np.array([i * shape[1], j * shape[0] * height]) for i in wraps for j in wraps]
    return np.min([np.linalg.norm(points[:, None] - copy, axis=2) for copy in copies], axis=0)


def distances(X, codebook, metric="euclidean"):
    X, codebook = np.asarray(X, np.float64), np.asarray(codebook, np.float64)
    present = ~np.isnan(X)
    X, found = np.where(present, X, 0), np.empty((len(X), len(codebook)))
    for unit, vector in enumerate(codebook):
        seen = present * vector
        if metric == "cosine":
            lengths = np.linalg.norm(X, axis=1) * np.linalg.norm(seen, axis=1)
            found[:, unit] = 1 - (X * seen).sum(1) / np.where(lengths > 0, lengths, 1)
        else:
            found[:, unit] = np.linalg.norm(X - seen, 1 if metric == "manhattan" else 2, axis=1)
    return found


def bmus(table):
    return table.shape[1] - 1 - table[:, ::-1].argmin(1)


def weights_of(neighborhood, d, r):
    if r == 0:
        return 1.0 * (d == 0)
    inside, gaussian = d <= r * (1 + 1e-12), np.exp(-(d**2) / (2 * r**2))
    if neighborhood == "epanechnikov":
        return (d < r * (1 - 1e-12)) * (1 - d**2 / r**2)
    return {"gaussian": gaussian, "cut_gaussian": inside * gaussian, "bubble": 1.0 * inside}[neighborhood]


def train(X, codebook, apart, radius, n_epochs, neighborhood="gaussian", metric="euclidean", sample_weight=None):
    """The codebook, and the quantisation error after each epoch."""
    X, codebook, history = np.asarray(X, np.float64), np.array(codebook, np.float64), []
    w = np.ones(len(X)) if sample_weight is None else sample_weight
    table = distances(X, codebook, metric)
    for r in np.linspace(*radius, n_epochs):
        weights = weights_of(neighborhood, apart, r)[:, bmus(table)] * w
        totals = weights @ ~np.isnan(X)
        codebook = np.where(totals > 0, weights @ np.nan_to_num(X) / np.where(totals > 0, totals, 1), codebook)
        table = distances(X, codebook, metric)
        history.append(np.average(table.min(1), weights=w))
    return codebook, np.array(history)

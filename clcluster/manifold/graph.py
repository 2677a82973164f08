"""From each row's neighbours to UMAP's weighted graph, on the device."""

import math
from typing import NamedTuple

import numpy as np
import pyopencl as cl
from scipy.sparse import csr_matrix

from clcluster.core.memory import new_result
from clcluster.neighbors.search import Neighbors
from clcluster.runtime import SEGMENT, Session
from clcluster.runtime.profile import ceil_div
from clcluster.shards.lists import RowLists


class GraphWork(RowLists):
    """The graph and the layout are in single precision, whatever the rows' is."""

    folder = "manifold"

    def __init__(self, session: Session, n_components: int) -> None:
        super().__init__(session, np.dtype(np.float32), n_components)


class Graph(NamedTuple):
    """In CSR form, ready for edges to be drawn. These are the first parameters of the kernels that take it."""

    starts: cl.Buffer
    columns: cl.Buffer
    shares: cl.Buffer
    """The running share of each row's weights."""


def memberships(space: RowLists, found: Neighbors, n_rows: int, k: int, n_neighbors: int) -> cl.Buffer:
    """The weights of the k neighbours. `n_neighbors` counts the row itself, if it is a fitted one."""
    weights, total = space.uints("memberships", n_rows * k), math.log2(n_neighbors)
    space.run_each("manifold/memberships", n_rows, found.distances, n_rows, k, n_neighbors, total, weights)
    return weights


def symmetric_graph(
    work: GraphWork, neighbours: cl.Buffer, weights: cl.Buffer, n_rows: int, k: int
) -> tuple[Graph, csr_matrix]:
    """The union of the edges in both directions, and a copy of it on the host."""
    session, n_directed, extras = work.session, n_rows * k, work.zeros("extra edges", n_rows)
    work.run_each("count_edges", n_directed, neighbours, n_directed, k, extras)

    n_runs, starts = ceil_div(n_rows, SEGMENT), work.uints("edge starts", n_rows + 1)
    work.run("row_starts", n_runs, extras, n_rows, k, SEGMENT, totals := work.zeros("run starts", n_runs), starts)
    ends = np.cumsum(np.append(0, session.read(totals, n_runs, np.uint32))).astype(np.uint32)
    work.run("row_starts", n_runs, extras, n_rows, k, SEGMENT, session.write("run starts", ends[:-1]), starts)

    n_edges = int(ends[-1])
    graph = Graph(starts, work.uints("edge columns", n_edges), work.reals("edge weights", n_edges))
    work.run_each("fill_edges", n_directed, neighbours, weights, n_directed, k, starts, extras, *graph[1:])
    work.run_each("sort_edges", n_rows, starts, n_rows, *graph[1:])
    arrays = new_result((n_rows + 1,), np.int32), new_result((n_edges,), np.int32), new_result((n_edges,), np.float32)
    for buffer, array in zip(graph, arrays, strict=True):
        session.download(buffer, array.dtype, array)
    work.run_each("accumulate_weights", n_rows, starts, n_rows, graph.shares)
    return graph, csr_matrix(arrays[::-1], shape=(n_rows, n_rows))


def directed_graph(work: GraphWork, neighbours: cl.Buffer, weights: cl.Buffer, n_rows: int, k: int) -> Graph:
    """From new rows to the fitted ones. It overwrites the weights."""
    starts = work.iota("edge starts", n_rows + 1, step=k).buffer
    work.run_each("accumulate_weights", n_rows, starts, n_rows, weights)
    return Graph(starts, neighbours, weights)

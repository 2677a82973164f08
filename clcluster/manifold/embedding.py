"""The steps of a fit, and those of placing new rows."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix

from clcluster.core.errors import DeviceMemoryError
from clcluster.core.memory import new_result
from clcluster.core.progress import Report, silent
from clcluster.core.types import Doubles, Floats
from clcluster.manifold import start as starts
from clcluster.manifold.graph import GraphWork, directed_graph, memberships, symmetric_graph
from clcluster.manifold.layout import Descent
from clcluster.manifold.points import Points
from clcluster.neighbors.fitted_rows import FittedRows
from clcluster.neighbors.search import Neighbors, NeighborSearch
from clcluster.shards import CheckedTable

_MAX_EDGES = 1 << 30  # in one direction: the graph numbers those of both in 32 bits


def embed(
    rows: FittedRows,
    n_components: int,
    start: str | Doubles,
    descent: Descent,
    rng: np.random.Generator,
    report: Report,
) -> tuple[NDArray[np.float32], csr_matrix]:
    """The rows' places, and their graph."""
    space, n_rows, k = rows.space, rows.table.n_rows, descent.n_neighbors - 1
    _check_capacity(rows, k)
    search = NeighborSearch(space, rows.block, n_rows)
    found = search.run(search.rows, k, first_own=0, report=report)
    work = GraphWork(space.session, n_components)
    graph, on_host = symmetric_graph(work, found.indices, memberships(space, found, n_rows, k, k + 1), n_rows, k)

    points = Points(work, "points", n_rows)
    if not isinstance(start, str):
        starts.given_start(work, start, points, rng)
    elif start == "random":
        starts.random_start(work, points, rng)
    else:
        starts.principal_start(work, rows, points, rng)
        if start != "pca":
            starts.smooth_start(work, graph, points, rng)
    descent.run(work, graph, points, None, report)
    places = new_result((n_rows, n_components), np.float32)
    _publish(rows, points, points, found, 0, places)
    return places, on_host


def place(
    rows: FittedRows, embedding: Floats, queries: CheckedTable, descent: Descent, out: Floats, report: Report
) -> None:
    """Each new row starts at the weighted mean of its neighbours' places, and descends from there."""
    space, k, work = rows.space, descent.n_neighbors, GraphWork(rows.space.session, embedding.shape[1])
    fixed = Points(work, "fitted points", len(embedding))
    fixed.write(embedding)
    for part, found in rows.neighbors(queries, k, report, room_per_query=work.n_features):
        points = Points(work, "points", n_rows := part.stop - part.start)
        graph = directed_graph(work, found.indices, memberships(space, found, n_rows, k, k), n_rows, k)
        means = (fixed.now, fixed.pitch, 0, 0, points.pitch, points.now)
        work.run_each("diffuse", n_rows, *graph, n_rows, *means, n_components=work.n_features)
        descent.run(work, graph, points, fixed, silent)
        _publish(rows, points, fixed, found, k, out[part])


def _publish(rows: FittedRows, points: Points, fixed: Points, found: Neighbors, k: int, out: Floats) -> None:
    space = rows.space
    embedding = space.uints("embedding", out.size)
    given = (points.now, points.n, points.pitch, out.shape[1], k, *found, fixed.now, fixed.pitch, embedding)
    space.run_each("manifold/publish_points", points.n, *given)
    space.session.download(embedding, np.float32, out)


def _check_capacity(rows: FittedRows, k: int) -> None:
    """Before the search, which is the long part."""
    session, n_edges = rows.space.session, rows.table.n_rows * k
    remedy = "Fit a sample, and place the rest with transform."
    if n_edges > _MAX_EDGES:
        raise ValueError(f"Rows x neighbours comes to {n_edges:,}, and the limit is {_MAX_EDGES:,}. {remedy}")
    if 8 * n_edges > session.profile.max_allocation or 32 * n_edges > session.profile.memory:
        raise DeviceMemoryError(
            f"The graph of {rows.table.n_rows:,} rows with {k + 1:,} neighbours needs {32 * n_edges:,} bytes, "
            f"{8 * n_edges:,} of them in one buffer; {session.device} allows {session.profile.memory:,} and "
            f"{session.profile.max_allocation:,}. {remedy}"
        )

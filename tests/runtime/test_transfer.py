from functools import partial

import numpy as np
import pyopencl as cl
import pytest

from clcluster.runtime import force_profile, open_sessions, transfer
from clcluster.runtime.heuristics import RuntimeHeuristics

PIECE = RuntimeHeuristics().max_piece_bytes // 4
PINNED = RuntimeHeuristics().pinned_min_bytes // 4
SLOTS = transfer._N_SLOTS
INT = np.dtype(np.int32)


@pytest.fixture(params=["gpu", "cpu"])
def session(request):
    """A GPU downloads through pinned slots, and a CPU in place."""
    with force_profile(kind=request.param), open_sessions(None) as sessions:
        yield sessions[0]


@pytest.mark.parametrize(
    "size", [1, PINNED - 1, PINNED, PIECE - 1, PIECE, PIECE + 1, SLOTS * PIECE, (SLOTS + 1) * PIECE + 1]
)
def test_downloads_round_the_limits(session, size):
    values = np.arange(size, dtype=INT)
    guarded = np.full(size + 2, -1, INT)
    session.download(session.write("values", values), INT, guarded[1:-1])
    assert np.array_equal(guarded[1:-1], values)
    assert guarded[0] == guarded[-1] == -1


@pytest.mark.parametrize("n_rows", [5, PIECE // 2])
def test_downloads_convert_and_fill_matrices(session, n_rows):
    values = np.arange(3 * n_rows, dtype=INT).reshape(-1, 3)
    out = np.zeros(values.shape, np.float64)
    session.download(session.write("values", values), INT, out)
    assert np.array_equal(out, values)


def upload(session, pieces):
    matrices = [piece.reshape(len(piece), -1) for piece in pieces]
    return session.staging.upload(matrices, INT, partial(session.buffer, "landing"))


def uploaded(session, pieces, between=lambda: None):
    """What a reader queued after each piece sees, with nothing waiting for it until the end."""
    ends = np.cumsum([0] + [4 * piece.size for piece in pieces]).tolist()
    whole, queue = session.buffer("whole", ends[-1]), session.staging.queue
    for number, arrival in enumerate(upload(session, pieces)):
        cl.enqueue_copy(queue, whole, arrival.buffer, dst_offset=ends[number], byte_count=4 * pieces[number].size)
        between()
    queue.finish()
    return session.read(whole, ends[-1] // 4, INT)


@pytest.mark.parametrize(
    "sizes",
    [
        [1],
        [PINNED // 2 - 1],
        [PINNED],
        [PIECE, 1],
        [PINNED] * SLOTS,
        [PINNED] * (SLOTS + 1),
        [PINNED] * (5 * SLOTS) + [7],
        [PINNED] * SLOTS + [PIECE + 1] + [1000] * SLOTS,
    ],
    ids=lambda sizes: f"{len(sizes)} of up to {max(sizes)}",
)
def test_uploads_round_the_limits(session, sizes):
    values = np.arange(sum(sizes), dtype=np.int64)
    assert np.array_equal(uploaded(session, np.split(values, np.cumsum(sizes)[:-1])), values)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("n_rows", [4, PINNED])
def test_uploads_keep_a_piece_in_its_order(session, order, n_rows):
    piece = np.arange(6 * n_rows).reshape(-1, 6).copy(order)[::-1, ::2]
    assert np.array_equal(uploaded(session, [piece]), piece.ravel(order))
    (arrival,) = upload(session, [piece])
    assert arrival[1:] == ((n_rows, 3, 1) if order == "C" else (n_rows, 1, n_rows))


def test_other_transfers_can_come_between_the_pieces_of_an_upload(session):
    values, other = np.arange(3 * SLOTS * PINNED), np.arange(PINNED, dtype=INT)[::-1].copy()

    def between():
        out = np.empty_like(other)
        session.download(session.write("other", other), INT, out)
        assert np.array_equal(out, other)

    assert np.array_equal(uploaded(session, np.split(values, 3 * SLOTS), between), values)


def test_an_abandoned_upload_leaves_the_slots_usable(session):
    assert next(upload(session, [np.full(PINNED, -1)] * (2 * SLOTS))).n_rows == PINNED
    values = np.arange(3 * PINNED)
    assert np.array_equal(uploaded(session, np.split(values, 3)), values)


@pytest.mark.parametrize("n_rows", [5, PIECE // 2])
def test_downloads_fill_a_window_of_a_matrix(session, n_rows):
    values = np.arange(3 * n_rows, dtype=INT).reshape(-1, 3)
    out = np.full((n_rows, 5), -1, INT)
    session.download(session.write("values", values), INT, out[:, 1:4])
    assert np.array_equal(out, np.pad(values, [(0, 0), (1, 1)], constant_values=-1))


def test_a_failed_download_leaves_its_buffer_usable(session):
    values = np.arange(PIECE, dtype=INT)
    buffer, out = session.write("values", values), np.zeros_like(values)
    out.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        session.download(buffer, INT, out)
    assert np.array_equal(session.read(buffer, PIECE, INT), values)
    assert buffer.map_count == 0

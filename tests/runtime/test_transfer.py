import numpy as np
import pyopencl as cl
import pytest

from clcluster.runtime import transfer

PIECE = transfer.PIECE_BYTES // 4
PINNED = transfer._PINNED_FROM // 4
SLOTS = transfer._N_SLOTS
INT = np.dtype(np.int32)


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


def uploaded(session, pieces, order="C"):
    """What a reader queued after each piece sees, with nothing waiting for it until the end."""
    landing = session.buffer("landing", 4 * max(piece.size for piece in pieces))
    ends = np.cumsum([0] + [4 * piece.size for piece in pieces]).tolist()
    whole, queue = session.buffer("whole", ends[-1]), session.staging.queue
    for number in session.staging.upload(pieces, INT, order, landing):
        cl.enqueue_copy(queue, whole, landing, dst_offset=ends[number], byte_count=4 * pieces[number].size)
    queue.finish()
    return session.read(whole, ends[-1] // 4, INT)


@pytest.mark.parametrize(
    "sizes",
    [
        [1],
        [PINNED // 2 - 1],
        [PINNED],
        [PIECE, 1],
        [1000] * SLOTS,
        [1000] * (SLOTS + 1),
        [PINNED] * (5 * SLOTS) + [7],
        [1000] * SLOTS + [PIECE + 1] + [1000] * SLOTS,
    ],
    ids=lambda sizes: f"{len(sizes)} of up to {max(sizes)}",
)
def test_uploads_round_the_limits(session, sizes):
    values = np.arange(sum(sizes), dtype=np.int64)
    assert np.array_equal(uploaded(session, np.split(values, np.cumsum(sizes)[:-1])), values)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("n_rows", [4, PINNED])
def test_uploads_lay_a_piece_out_in_the_order_asked_for(session, order, n_rows):
    piece = np.arange(6 * n_rows).reshape(-1, 6)[::-1, ::2]
    assert np.array_equal(uploaded(session, [piece], order), piece.ravel(order))


def test_an_abandoned_upload_leaves_the_ring_usable(session):
    pieces = [np.full(PINNED, -1)] * (2 * SLOTS)
    assert next(session.staging.upload(pieces, INT, "C", session.buffer("landing", 4 * PINNED))) == 0
    values = np.arange(3 * PINNED)
    assert np.array_equal(uploaded(session, np.split(values, 3)), values)


@pytest.mark.parametrize("n_rows", [5, PIECE // 2])
def test_downloads_fill_a_window_of_a_matrix(session, n_rows):
    values = np.arange(3 * n_rows, dtype=INT).reshape(-1, 3)
    out = np.full((n_rows, 5), -1, INT)
    session.download(session.write("values", values), INT, out[:, 1:4])
    assert np.array_equal(out, np.pad(values, [(0, 0), (1, 1)], constant_values=-1))

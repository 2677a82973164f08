import gzip
import warnings

import flowio
import numpy as np
import pytest

from clcluster.io import margin_events
from tests.io.fcs_files import fcs_bytes, integer_keywords, pack_integers

pytestmark = pytest.mark.filterwarnings("error")

ROWS = [[1, 2], [3, 4], [5, 6]]
MANY = [[n + 1, 2 * n + 1] for n in range(20)]


@pytest.mark.parametrize("version", ["2.0", "3.0", "3.1", "3.2"])
@pytest.mark.parametrize("delimiter", ["/", "\\", "|", "\f", "*", "^"])
def test_versions_and_delimiters(read, version, delimiter):
    table = read(fcs_bytes(ROWS, keywords={"$P2S": "CD4", "Tube": "7"}, version=version, delimiter=delimiter))
    assert table.values.tolist() == ROWS
    assert (table.columns, table.markers, table.index) == (["A", "B"], ["", "CD4"], None)
    assert table.keywords["TUBE"] == "7"


@pytest.mark.parametrize("dtype", ["<f4", ">f4", "<f8", ">f8"])
def test_floats_keep_their_precision(read, dtype):
    rows = np.array([[-0.1, 1e9], [np.pi, 1e-9]], dtype)
    keywords = {"$DATATYPE": "F" if rows.itemsize == 4 else "D", "$P1B": 8 * rows.itemsize}
    keywords |= {"$P2B": 8 * rows.itemsize, "$BYTEORD": "1,2,3,4" if dtype[0] == "<" else "4,3,2,1"}
    table = read(fcs_bytes(rows, keywords=keywords, body=rows.tobytes()))
    assert table.values.tolist() == rows.tolist()
    assert table.values.dtype == np.dtype(dtype[1:])


@pytest.mark.parametrize("widths", [(1, 1), (2, 2), (3, 3), (4, 4), (8, 8), (1, 3), (2, 4), (5, 7), (6, 1)])
@pytest.mark.parametrize(
    ("byteord", "order"), [("4,3,2,1", "big"), ("2,1", "big"), ("1,2,3,4", "little"), ("1, 2", "little")]
)
def test_integers_of_any_width(read, widths, byteord, order):
    rows = [[0, 1], [256**width - 1 for width in widths], [256**width // 3 - 7 for width in widths]]
    body = pack_integers(rows, widths, order)
    table = read(fcs_bytes(rows, keywords=integer_keywords(widths, byteord), body=body))
    assert table.values.tolist() == [[float(value) for value in row] for row in rows]


def test_channels_of_different_types(read):
    body = np.array([(7, 0.5, 0.1), (2**32 - 1, -3, 1e300)], "<u4,<f4,<f8").tobytes()
    keywords = {"$P1DATATYPE": "I", "$P1R": 2**32, "$P3DATATYPE": "D", "$P3B": 64}
    table = read(fcs_bytes([0, 0], ["A", "B", "C"], keywords, body=body, version="3.2"))
    assert table.values.tolist() == [[7, 0.5, 0.1], [2**32 - 1, -3, 1e300]]


def test_word_swapped_byte_order(read):
    content = fcs_bytes([[0]], ["A"], integer_keywords([4], "3,4,1,2"), body=bytes([0x33, 0x44, 0x11, 0x22]))
    assert read(content).values.tolist() == [[0x44332211]]


def test_events_beyond_one_block(read):
    rows = np.arange(600_000).reshape(-1, 2)
    assert np.array_equal(read(fcs_bytes(rows)).values, rows)


def test_bits_above_the_range_are_masked(read):
    body = pack_integers([[0x8000 + 1023, 0xFC00 + 1001]], (2, 2))
    keywords = integer_keywords((2, 2)) | {"$P1R": 1024, "$P2R": 1000}
    assert read(fcs_bytes([[0, 0]], keywords=keywords, body=body)).values.tolist() == [[1023, 1001]]


@pytest.mark.parametrize(
    ("amplification", "expected"),
    [("4,1", [1, 10, 100]), ("4.0,0.0", [1, 10, 100]), ("4,0.1", [0.1, 1, 10]), ("4,0,0,1", [0.1, 1, 10])],
)
def test_log_amplification_is_undone(read, amplification, expected):
    rows = [[0], [256], [512]]
    keywords = integer_keywords([2]) | {"$P1R": 1024, "$P1E": amplification, "$P1G": 2}
    table = read(fcs_bytes(rows, ["A"], keywords, body=pack_integers(rows, [2])))
    assert table.values[:, 0] == pytest.approx(expected)


@pytest.mark.parametrize("limit", [1024, 0])
def test_floats_are_linear_though_marked_logarithmic(read, limit):
    rows = [[100, 9000, -3], [410, 520, 630]]
    keywords = {f"$P{n}{key}": value for n in (1, 2, 3) for key, value in {"E": "4,0", "R": limit, "G": 2}.items()}
    table = read(fcs_bytes(rows, "ABC", keywords))
    assert table.values.tolist() == rows
    assert not margin_events(table).any()


@pytest.mark.parametrize(
    ("bits", "widths"),
    [((10, 10), (2, 2)), ((12, 16), (2, 2)), ((10, 10), (4, 4)), ((18, 18), (3, 3)), ((20, 32), (4, 4))],
)
def test_odd_bits_in_whole_words(read, bits, widths):
    rows = [[100, 200], [410, 1023], [7, 8], [900, 50]]
    flagged = [[first + 2 ** bits[0], second] for first, second in rows]
    keywords = integer_keywords(widths) | {"$P1B": bits[0], "$P2B": bits[1]}
    assert read(fcs_bytes(rows, keywords=keywords, body=pack_integers(flagged, widths))).values.tolist() == rows


def test_packed_bits_are_refused(read):
    keywords = integer_keywords((2, 2)) | {"$P1B": 10, "$P2B": 10}
    with pytest.raises(ValueError, match="P1B is 10, and the data's length"):
        read(fcs_bytes([0] * 8, keywords=keywords, body=bytes(20), trailer=bytes(100)))


def test_gain_is_undone_except_on_the_clock(read):
    keywords = {"$P1G": 16.37, "$P2G": 4, "$P3G": 0, "$P4G": "0,5", "$TIMESTEP": 0.01}
    table = read(fcs_bytes([[8, 8, 8, 8]], ["TIME", "A", "B", "C"], keywords))
    assert table.values.tolist() == [[8, 2, 8, 16]]


def test_agrees_with_flowio(read, save):
    rows = np.random.default_rng(0).integers(0, 1024, (50, 2))
    keywords = integer_keywords((2, 2)) | {"$P1E": "4,1", "$P1R": 1024, "$P2G": 2.5, "$P2R": 1024}
    content = fcs_bytes(rows, keywords=keywords, body=pack_integers(rows, (2, 2)))
    np.testing.assert_allclose(read(content).values, flowio.FlowData(str(save(content))).as_array())


@pytest.mark.parametrize(
    "quirk",
    [
        {"end_shift": 1},
        {"end_shift": 1, "trailer": b""},
        {"end_shift": -1},
        {"end_shift": 5},
        {"header_offsets": lambda start, end: (0, 0)},
        {"header_offsets": lambda start, end: ("", "")},
        {"header_offsets": lambda start, end: (start, end + 1)},
        {"version": "2.0", "keywords": {"$TOT": None, "$P1E": None, "$MODE": None}},
        {"keywords": {"$TOT": "   3 ", "$PAR": None, "$par": 2, "$DATATYPE": "f"}},
        {"raw_text": b"CREATOR/Quest\xaa 3.3/"},
        {"raw_text": b"$VOL/1/$VOL/1/"},
        {"raw_text": b"$DATE/1/2/"},
        {"supplement": b"PK\x03\x04 an archive"},
        {"keywords": {"$SPILLOVER": "2,A,B"}},
    ],
)
def test_harmless_quirks(read, quirk):
    assert read(fcs_bytes(ROWS, **quirk)).values.tolist() == ROWS


def test_gzipped_and_under_any_name(read):
    assert read(gzip.compress(fcs_bytes(ROWS)), "plate.B08").values.tolist() == ROWS


@pytest.mark.parametrize(
    ("raw_text", "markers"),
    [
        (b"$P1S//", ["", ""]),
        (b"$P1S//$P2S//", ["", ""]),
        (b"Comment//$P2S/CD4/", ["", "CD4"]),
        (b"$P1S/ /", ["", ""]),
        (b"$P1S/NK1//1/$P2S//", ["NK1/1", ""]),
        (b"$P1S/561////10/$P2S/CD4///", ["561//10", "CD4/"]),
        ("$P1S/IFN-\u03b3/".encode(), ["IFN-\u03b3", ""]),
        (b"$P1S/\xb5m/", ["µm", ""]),
        (b"$P1S/a\x96b/$P2S/IFN\xce\xb3/", ["a\u2013b", "IFN\u03b3"]),
    ],
)
def test_empty_values_and_escaped_delimiters(read, raw_text, markers):
    table = read(fcs_bytes(ROWS, raw_text=raw_text))
    assert (table.columns, table.markers, table.values.tolist()) == (["A", "B"], markers, ROWS)


def test_an_empty_value_may_end_the_keywords(read):
    assert read(fcs_bytes(ROWS, keywords={"Last": ""})).keywords["LAST"] == ""


def test_channels_without_names(read):
    table = read(fcs_bytes(ROWS, keywords={"$P1N": None, "$P2N": None, "$P2S": "CD4"}, version="2.0"))
    assert table.columns == ["P1", "CD4"]


def test_supplemental_keywords(read):
    table = read(fcs_bytes(ROWS, supplement=b"/$P1S/CD8/$P1N/other/"))
    assert (table.columns, table.markers) == (["A", "B"], ["CD8", ""])


@pytest.mark.parametrize("name", ["FITC/PE ratio", "a/b/c", "530//30"])
def test_an_escaped_delimiter_in_a_name(read, name):
    keywords = read(fcs_bytes(ROWS, keywords={name: "1/2", "Tube": 7})).keywords
    assert (keywords[name.upper()], keywords["TUBE"]) == ("1/2", "7")


@pytest.mark.parametrize(
    ("raw_text", "key"), [(b"$P1S//Note//Tube/7/", "TUBE"), (b"Note//SPILL/7/", "SPILL"), (b"Note//$VOL/7/", "$VOL")]
)
def test_an_empty_value_is_not_taken_for_an_escape(read, raw_text, key):
    keywords = read(fcs_bytes(ROWS, raw_text=raw_text)).keywords
    assert (keywords["NOTE"], keywords[key]) == ("", "7")


def with_offsets(header=(0, 0), keywords=(0, 0), **layout):
    """A file whose two pairs of offsets are off by so many bytes."""
    layout |= {"header_offsets": lambda start, end: (start + header[0], end + header[1])}
    true = fcs_bytes(MANY, **layout | {"header_offsets": None})
    start, end = int(true[26:34]) + keywords[0], int(true[34:42]) + keywords[1]
    return fcs_bytes(MANY, keywords={"$BEGINDATA": f"{start:010}", "$ENDDATA": f"{end:010}"}, **layout)


@pytest.mark.parametrize("stale", ["header", "keywords"])
@pytest.mark.parametrize(
    ("shift", "layout"),
    [
        ((-40, -40), {}),  # into the keywords
        ((-1, -1), {}),  # onto their last delimiter
        ((40, 40), {}),  # past the file's end
        ((-40, -40), {"supplement": b" " * 100}),  # into padding
        ((40, 40), {"trailer": b"00000000" + bytes(100)}),
        ((-4, 0), {"supplement": b" " * 100}),
        ((16, 0), {"trailer": b"an analysis segment"}),
        ((0, 1 - 8 * len(MANY)), {}),  # an end that equals the start
    ],
)
def test_stale_offsets(read, stale, shift, layout):
    assert read(with_offsets(**{stale: shift}, **layout)).values.tolist() == MANY


def test_no_end_offset_is_filled_in(read):
    shift = (0, 1 - 8 * len(MANY))
    assert read(with_offsets(shift, shift)).values.tolist() == MANY
    with pytest.raises(ValueError, match="cut short"):
        read(with_offsets(shift, shift, trailer=b"")[:-1])


def test_two_starts_that_both_fit_are_refused(read):
    with pytest.raises(ValueError, match="the header says the data starts at"):
        read(with_offsets(keywords=(16, 16), trailer=b"an analysis segment"))


def test_disagreement_on_the_start_gives_both_offsets(read):
    start = int(fcs_bytes(ROWS)[26:34])
    with pytest.raises(ValueError, match=rf"starts at byte {start + 1}, \$BEGINDATA at {start}$"):
        read(fcs_bytes(ROWS, header_offsets=lambda start, end: (start + 1, end + 1)))


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"$TOT": 4}, "4 events, or 32 bytes, but the data segment has 24"),
        ({"$TOT": 2}, "2 events, or 16 bytes, but the data segment has 24"),
        ({"$TOT": 10**15}, "but the data segment has 24"),
        ({"$TOT": 0}, "no events"),
        ({"$TOT": "many"}, "TOT is 'many', not a whole number"),
        ({"$PAR": 10**12}, "P3B is missing"),
        ({"$PAR": 0}, "no channels"),
        ({"$MODE": "C"}, "no list of events"),
        ({"$DATATYPE": "A"}, "DATATYPE is 'A'"),
        ({"$DATATYPE": "I", "$P1B": 10}, "P1B is 10"),
        ({"$P2B": 16}, "P2B is 16"),
        ({"$BYTEORD": None}, "BYTEORD is missing"),
        ({"$BYTEORD": "1,1,2,2"}, "no byte order"),
        ({"$P1E": "log"}, "P1E is 'log'"),
        ({"$P1E": "400,1"}, "400 decades"),
        ({"$DATATYPE": "I", "$P1E": "4,1", "$P1R": 0}, "has no scale"),
        ({"$P1G": -1}, "P1G is '-1'"),
    ],
)
def test_impossible_keywords_are_refused(read, keywords, message):
    with pytest.raises(ValueError, match=message):
        read(fcs_bytes(ROWS, keywords=keywords))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a,b\n1,2\n", "not an FCS file"),
        (fcs_bytes(ROWS, version="4.0"), "this is FCS 4.0"),
        (fcs_bytes(ROWS)[:12] + b"xx" + fcs_bytes(ROWS)[14:], "offsets are not numbers"),
        (fcs_bytes(ROWS, version="2.0", header_offsets=lambda *_: (70, 93)), "overlaps"),
        (fcs_bytes(ROWS, version="2.0", header_offsets=lambda *_: (0, 0)), "where the data starts"),
        (fcs_bytes(ROWS, keywords={"$TOT": None}, end_shift=3), "not events of 8 each"),
        (gzip.compress(fcs_bytes(ROWS))[:-20], "gzip data is damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_damaged_files_are_refused_by_name(read, content, message):
    with pytest.raises(ValueError, match=rf"tube\.fcs: .*{message}"):
        read(content, "tube.fcs")


def test_every_truncation_is_refused(read):
    content = fcs_bytes(ROWS, trailer=b"")
    for length in range(6, len(content)):
        with pytest.raises(ValueError, match="cut short"):
            read(content[:length])


def test_a_changed_byte_of_the_description_is_refused_or_harmless(read):
    content = fcs_bytes(ROWS, trailer=b"")
    rng = np.random.default_rng(0)
    for position in range(len(content) - 24):
        damaged = bytearray(content)
        damaged[position] = rng.choice(list(b"/ x\0\xff-"))
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*another data set")
            try:
                table = read(bytes(damaged), "tube.fcs")
            except ValueError:
                continue
        assert table.values.tolist() == ROWS

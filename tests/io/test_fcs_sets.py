"""FCS files of several data sets."""

import numpy as np
import pytest

from clcluster import read_table
from clcluster.io import compensate
from tests.io.fcs_files import chained, copy_of, fcs_bytes, integer_keywords, pack_integers

pytestmark = pytest.mark.filterwarnings("error")

WELLS = [{"rows": [[n, 2], [30, 40], [5, 6]][: n + 1], "keywords": {"$WELLID": f"A0{n}"}} for n in (1, 2, 3)]


def integers(rows, channels, bits, keywords):
    widths = [2 if bits <= 16 else 4] * len(channels)
    keywords = integer_keywords(widths) | {f"$P{n + 1}R": 2**bits for n in range(len(channels))} | keywords
    return {"rows": rows, "channels": channels, "keywords": keywords, "body": pack_integers(rows, widths)}


def measured(seed):
    """Two scatter channels, two dyes of which the first spills into the second, and a clock."""
    values = np.random.default_rng(seed).lognormal(11, 1, (500, 5))
    values[:, 3] += 0.3 * values[:, 2]
    values[:, 4] = np.sort(values[:, 4])
    return np.minimum(values, 2**20 - 1).astype(int)


def coarse_copy(values):
    """Ten bits, with the dyes compensated, logarithmic and in another order."""
    dyes = np.column_stack([values[:, 3] - 0.3 * values[:, 2], values[:, 2]])
    logs = np.clip(256 * np.log10(np.maximum(dyes, 1) / 105), 0, 1023)
    names = ["FS INT LIN", "SS INT LIN", "FL2 INT LOG", "FL1 INT LOG", "TIME"]
    keywords = {"$P1S": "FS INT LIN", "$P3S": "CD8 PE", "$P4S": "CD4 FITC", "$P3E": "4,0.1", "$P4E": "4,0.1"}
    keywords |= {"$CYT": "Navios", "$P3V": 500, "$DFC1TO2": 30}
    return integers(np.column_stack([values[:, :2] >> 10, logs, values[:, 4] >> 10]), names, 10, keywords)


def fine_copy(values):
    return integers(values, ["FS-A", "SS-A", "FL1-A", "FL2-A", "TIME"], 20, {"$SPILLOVER": "2,3,4,1,0.3,0,1"})


def test_any_set_can_be_chosen_and_copied(save, tmp_path):
    path = save(chained(*WELLS))
    for number, well in enumerate(WELLS, 1):
        assert read_table(path, sheet=str(number)).values.tolist() == well["rows"]
        copy = copy_of(path, tmp_path, {"label": [0] * len(well["rows"])}, sheet=number)
        assert read_table(copy).values[:, :2].tolist() == well["rows"]


def test_sets_of_different_events_are_described(read):
    listed = r"`sheet=`: 1 \('A01', 2 events, 2 channels\), 2 \('A02', 3 events, 2 channels\), 3 \('A03'"
    with pytest.raises(ValueError, match=f"holds 3 data sets; choose with {listed}"):
        read(chained(*WELLS))
    for sheet in ("4", "0", "A"):
        with pytest.raises(ValueError, match=f"no data set '{sheet}'; choose with {listed}"):
            read(chained(*WELLS), sheet=sheet)


def test_a_file_of_one_set(read):
    assert read(chained(WELLS[0]), sheet="a workbook's sheet").values.tolist() == WELLS[0]["rows"]
    with pytest.raises(ValueError, match="no data set '2'"):
        read(chained(WELLS[0]), sheet="2")


@pytest.mark.parametrize("sheet", [None, "2"])
def test_of_two_copies_the_fine_one_is_read_with_the_others_names(save, tmp_path, sheet):
    values = measured(0)
    path = save(chained(coarse_copy(values), fine_copy(values)))
    for table in read_table(path, sheet=sheet), read_table(copy_of(path, tmp_path, {}, sheet=sheet)):
        assert np.array_equal(table.values, values)
        assert table.titles == ["FS-A", "SS-A", "CD4 FITC", "CD8 PE", "TIME"]
        assert table.keywords["$CYT"] == "Navios"
        assert not {"$P3V", "$DFC1TO2"} & set(table.keywords)
    assert read_table(path, sheet="1").columns[0] == "FS INT LIN"


def test_copies_with_unrelated_names_are_matched_by_value(read):
    rows = np.array([[100, 200, 300], [410, 520, 630], [7, 8, 9], [900, 50, 10]])
    coarse = integers(rows, ["FL1 LOG", "FL2 LOG", "FL3 LOG"], 10, {"$P1S": "CD4"})
    fine = integers(100 * rows, ["FITC-A", "PE-A", "APC-A"], 20, {"$SPILLOVER": "3,1,2,3,1,.2,0,.05,1,.1,0,.02,1"})
    table = read(chained(coarse, fine))
    assert table.titles == ["CD4", "PE-A", "APC-A"]
    assert compensate(table).values[0] == pytest.approx([9119.4, 17611.3, 28238.9], abs=0.05)


@pytest.mark.parametrize(
    "sets",
    [
        (coarse_copy(measured(0)), fine_copy(measured(1))),  # as many events, and both clocks rise
        (coarse_copy(measured(0)), fine_copy(measured(0)[:-1])),
        (fine_copy(measured(0)), fine_copy(measured(0) // 2)),
        (coarse_copy(measured(0)), fine_copy(measured(0)), WELLS[0]),
    ],
)
def test_sets_that_only_resemble_two_copies(read, sets):
    with pytest.raises(ValueError, match="choose with `sheet=`"):
        read(chained(*sets))


@pytest.mark.parametrize("other", [{"rows": []}, {"rows": [[1, 2]], "keywords": {"$MODE": "U"}}])
def test_sets_without_events_do_not_count(read, other):
    for sets in (other, WELLS[0]), (WELLS[0], other):
        assert read(chained(*sets)).values.tolist() == WELLS[0]["rows"]


def test_a_damaged_later_set_leaves_the_first_to_be_chosen(read):
    content = chained(*WELLS[:2])[:-100]
    with pytest.raises(ValueError, match=r"later data set cannot be read .*cut short.* `sheet=`"):
        read(content)
    assert read(content, sheet="1").values.tolist() == WELLS[0]["rows"]


@pytest.mark.parametrize("step", [1, 100, 9000])
def test_a_pointer_to_no_set(read, step):
    with pytest.warns(UserWarning, match="the file does not hold it"):
        assert read(fcs_bytes([[1, 2]], keywords={"$NEXTDATA": step})).values.tolist() == [[1, 2]]

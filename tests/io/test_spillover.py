"""Spillover matrices in files of their own."""

import numpy as np
import pytest

from clcluster.io import Spillover, compensate, read_spillover
from tests.io.fcs_files import fcs_bytes

pytestmark = pytest.mark.filterwarnings("error")

CHANNELS = ["FITC-A", "FITC-H", "PE-A", "780/60-A"]
OBSERVED, TRUE = [[9, 5, 6, 4.5]], [[8, 5, 4, 4]]  # with an asymmetric matrix, so that transposing it shows
PLAIN = "FITC-A,PE-A,780/60-A\n1,0.25,0\n0.25,1,0.125\n0,0,1\n"
NAMED = ",FITC-A,PE-A,780/60-A\nFITC-A,1,0.25,0\nPE-A,0.25,1,0.125\n780/60-A,0,0,1\n"

EXPORTS = {
    "plain": PLAIN,
    "row names": NAMED,
    "a heading over the row names": "channel" + NAMED,
    "rows in another order": ",FITC-A,PE-A,780/60-A\n780/60-A,0,0,1\nFITC-A,1,0.25,0\nPE-A,0.25,1,0.125\n",
    "rows named after controls": NAMED.replace("\nFITC-A", "\ntube 1").replace("\nPE-A", "\ntube 2"),
    "FlowJo": NAMED.replace("PE-A", "PE-A :: CD4").replace("\nFITC", "\nComp-FITC").replace("\n", "\r\n"),
    "FlowJo 9": "Matrix 1\n<\t>\n" + PLAIN.replace(",", "\t"),
    "write.csv": '"","FITC.A","PE.A","X780.60.A"\n"1",1,0.25,0\n"2",0.25,1,0.125\n"3",0,0,1\n',
    "write.table": '"FITC-A" "PE-A" "780/60-A"\n"1" 1 0.25 0\n"2" 0.25 1 0.125\n"3" 0 0 1\n',
    "write.csv2": NAMED.replace(",", ";").replace(".", ","),
    "savetxt": "# " + PLAIN,
    "percentages": "FITC-A,PE-A,780/60-A\n100,25,0\n25,100,12.5\n0,0,100\n",
    "percent signs": "FITC-A,PE-A,780/60-A,\n100%,25%,0%,\n25%,100%,12.5 %,\n0%,0%,100%,\n,,,\n",
    "FACSDiva": "Fluorochrome,- % Fluorochrome,Spectral Overlap\nPE,FITC,25\nFITC,PE,25\n780/60,PE,12.50\n",
    "marker names": PLAIN.replace("PE-A", "CD4"),
    "utf-16": NAMED.encode("utf-16"),
    "FCS": fcs_bytes(OBSERVED, CHANNELS, {"SPILL": "3,1,3,4,1,0.25,0,0.25,1,0.125,0,0,1"}),
}


@pytest.fixture
def table(read):
    return read(fcs_bytes(OBSERVED, CHANNELS, {"$P3S": "CD4", "SPILL": "2,FITC-A,PE-A,1,0,0,1"}))


@pytest.mark.parametrize("export", EXPORTS)
def test_one_matrix_however_it_is_exported(save, table, export):
    spillover = read_spillover(save(EXPORTS[export], "matrix"))
    np.testing.assert_allclose(compensate(table, spillover).values, TRUE, rtol=1e-6)


def test_a_text_table_can_be_compensated(save, read):
    table = read(",".join(CHANNELS) + "\n9,5,6,4.5\n")
    np.testing.assert_allclose(compensate(table, read_spillover(save(PLAIN, "matrix"))).values, TRUE)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,0.1\n0.1,1\n", "needs a row of channel names"),
        ("A,B\n", "needs a row of channel names"),
        ("A,B,C\n1,0.1,0\n0.1,1,0\n", "square, but this has 2 rows of 3 fields"),
        ("A,B\n1,0.1\n0.1,x\n", "line 3: 'x' is not a number"),
        ("A,B,C\n1,0,0\n0,1\n0,0,1\n", "line 3 has 2 fields"),
        ("A,B\n1,1\n1,1\n", "no inverse"),
        (fcs_bytes([[1, 2]]), r"no \$SPILLOVER"),
    ],
)
def test_faults_are_named(save, text, message):
    with pytest.raises(ValueError, match=rf"matrix\.csv: .*{message}"):
        read_spillover(save(text, "matrix.csv"))


def test_a_compensation_matrix_is_inverted(save):
    with pytest.warns(UserWarning, match="so it is inverted"):
        spillover = read_spillover(save("A,B\n1.020,-0.204\n-0.102,1.020\n"))
    np.testing.assert_allclose(spillover.matrix, [[1, 0.2], [0.1, 1]], atol=1e-3)


def test_negative_spill_is_taken_as_given(save):
    with pytest.warns(UserWarning, match="mostly negative"):
        assert read_spillover(save("A,B\n1,-0.2\n-0.1,1\n")).matrix.tolist() == [[1, -0.2], [-0.1, 1]]


def test_a_matrix_for_other_channels(table):
    with pytest.raises(ValueError, match="names 'APC-A', which matches no channels"):
        compensate(table, Spillover(["PE-A", "APC-A"], np.eye(2)))
    with pytest.raises(ValueError, match=r"shape \(3, 3\) for 2 channels"):
        compensate(table, Spillover(["PE-A", "FITC-A"], np.eye(3)))

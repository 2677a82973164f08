"""Odd tables that have a right answer, which every estimator and function gives."""

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData, read_h5ad
from scipy import sparse

from clcluster import KMeans
from tests.inputs.forms import LAYOUTS, ONLY_EXPECTED_WARNINGS, clustered
from tests.oracles import FIRST_OF_EACH, ORACLES, Case

pytestmark = ONLY_EXPECTED_WARNINGS

DOUBLE, SINGLE, WHOLE = (clustered(41, 3, dtype) for dtype in (np.float64, np.float32, np.int64))
MOSTLY_ZEROS = np.where(WHOLE % 3, 0, SINGLE / 100)
NAMES = ["CD3", "CD4", "CD8"]


def plain(values, precision="auto"):
    return Case(values, values, precision)


def frame(*types):
    """Whole numbers, and in the last column 0 or 1, so that every type holds them."""
    values = np.c_[WHOLE[:, :2], WHOLE[:, 2] % 2]
    given = pd.DataFrame(values, columns=NAMES).astype(dict(zip(NAMES, types, strict=True)))
    return Case(given, values.astype(np.float64), "double")


def listed(names):
    return [name if name in FIRST_OF_EACH else pytest.param(name, marks=pytest.mark.thorough) for name in names]


CASES = {
    **{name: Case(lay_out(SINGLE), SINGLE) for name, lay_out in LAYOUTS.items()},
    "one row, many times": plain(np.broadcast_to(SINGLE[0], (41, 3))),
    "one column, three times": plain(np.broadcast_to(SINGLE[:, :1], (41, 3))),
    "sliding windows": plain(np.lib.stride_tricks.sliding_window_view(SINGLE[:, 0], 3)),
    "two rows": plain(SINGLE[:2]),
    "two distinct rows": plain(SINGLE[np.arange(41) % 2]),
    "a constant column": plain(SINGLE * np.float32([1, 0, 1]) + np.float32(0.1)),
    "zeros": plain(np.zeros_like(SINGLE)),
    **{np.dtype(kind).name: plain(clustered(41, 3, kind)) for kind in (np.bool_, np.int8, np.uint64, np.float16)},
    "long double": plain(DOUBLE.astype(np.longdouble) / 3),
    "big-endian integers": Case(WHOLE.astype(">i4"), WHOLE),
    "lists": Case(DOUBLE.tolist(), DOUBLE),
    "objects": Case(DOUBLE.astype(object), DOUBLE),
    "frame": Case(pd.DataFrame(SINGLE, columns=NAMES), SINGLE),
    "mixed frame": frame("float32", "int64", "bool"),
    "nullable frame": frame("Float64", "Int16", "boolean"),
    "frame of objects, Arrow and categories": frame(object, "int64[pyarrow]", "category"),
    "near the largest single": plain(SINGLE * np.float32(9e11)),
    "near the least single": plain(SINGLE * np.float32(1e-14)),
    "doubles in single": plain(DOUBLE, "single"),
    "a few that vanish in single": plain(np.where(WHOLE % 5 == [0, 1, 9], 1e-300, DOUBLE), "single"),
    "a few denormals": plain(np.where(WHOLE % 5 == [0, 1, 9], np.float32(1e-42), SINGLE)),
    "far from the origin": plain(SINGLE + np.float32(2e5)),
}
IN_DOUBLE = {
    "integers up to 2^53": plain(WHOLE << 46, "double"),
    "beyond single": plain(SINGLE * np.float32(1e36), "double"),
    "denormal singles": plain(SINGLE * np.float32(1e-42), "double"),
    "near the largest double": plain(DOUBLE * 9e137),
    "near the least double": plain(DOUBLE * 1e-139),
}


@pytest.mark.parametrize("name", listed(ORACLES))
@pytest.mark.parametrize("case", CASES)
def test_the_answer_is_right(judge, case, name):
    judge(name, CASES[case])


@pytest.mark.parametrize("name", listed(ORACLES))
@pytest.mark.parametrize("case", IN_DOUBLE)
def test_the_answer_is_right_where_only_double_precision_can_give_it(case, name):
    ORACLES[name](IN_DOUBLE[case])


@pytest.mark.parametrize("name", listed(name for name in ORACLES if not name.startswith("mixture")))
def test_one_row(judge, name):
    judge(name, plain(SINGLE[:1]))


HOLES = np.zeros(WHOLE.shape, bool)
HOLES[[3, 20, 40], [1, 0, 2]] = True
HOLED = np.where(HOLES, np.nan, WHOLE)
MISSING = {
    "NaN": HOLED,
    "masked": np.ma.array(np.where(HOLES, np.inf, WHOLE), mask=HOLES),
    "masked integers": np.ma.array(WHOLE, mask=HOLES),
    "masked rows": list(np.ma.array(WHOLE, mask=HOLES)),
    "None": np.where(HOLES, None, WHOLE),
    "NA among objects": pd.DataFrame(np.where(HOLES, pd.NA, WHOLE)),
    "nullable": pd.DataFrame(HOLED, columns=NAMES).astype("Int64"),
}


@pytest.mark.parametrize("name", listed(name for name in ORACLES if name.startswith(("som", "sssim"))))
@pytest.mark.parametrize("mark", MISSING)
def test_each_mark_of_a_missing_value_is_left_out(judge, mark, name):
    judge(name, Case(MISSING[mark], HOLED))


def _untidy(values):
    """Each row's entries in falling order, and each as two halves."""
    halves, columns = np.repeat(values[:, ::-1] / 2, 2, axis=1), np.tile([2, 2, 1, 1, 0, 0], len(values))
    return sparse.csr_array((halves.ravel(), columns, np.arange(len(values) + 1) * 6), values.shape)


@pytest.mark.parametrize("name", listed(ORACLES))
@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array, sparse.lil_array, _untidy])
def test_sparse_rows(judge, form, name):
    judge(name, Case(form(MOSTLY_ZEROS), MOSTLY_ZEROS))


@pytest.mark.parametrize("name", listed(ORACLES))
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_an_anndata(judge, form, name):
    judge(name, Case(AnnData(form(MOSTLY_ZEROS)), MOSTLY_ZEROS))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_an_anndata_on_disk_names_the_features(form, tmp_path):
    AnnData(form(SINGLE), var=pd.DataFrame(index=NAMES)).write_h5ad(tmp_path / "cells.h5ad")
    cells = read_h5ad(tmp_path / "cells.h5ad", backed="r")
    model = KMeans(2, random_state=0).fit(cells)
    np.testing.assert_array_equal(model.labels_, KMeans(2, random_state=0).fit(SINGLE).labels_)
    assert list(model.feature_names_in_) == NAMES
    with pytest.raises(ValueError, match="same order"):
        model.predict(cells.to_memory()[:, ::-1])

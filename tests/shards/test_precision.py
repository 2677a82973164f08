import numpy as np
import pytest

from clcluster import DeviceError, PrecisionWarning
from clcluster.runtime import force_profile, session
from tests.fits import FIXED_ITERATIONS, assert_same_fit, blobs, mixture
from tests.shards.readback import shards_of

pytestmark = [FIXED_ITERATIONS, pytest.mark.filterwarnings("error::clcluster.PrecisionWarning")]


@pytest.mark.parametrize(
    ("precision", "given", "computed"),
    [
        ("auto", "f8", "f8"),
        ("auto", "f4", "f4"),
        ("auto", "i8", "f4"),
        ("single", "f8", "f4"),
        ("double", "f4", "f8"),
        ("double", "i2", "f8"),
    ],
)
def test_the_type_computed_in(precision, given, computed):
    with shards_of(blobs(10, given), precision=precision) as shards:
        assert shards.dtype == computed


@pytest.mark.filterwarnings("ignore::clcluster.CollapseWarning")
def test_without_doubles_data_that_needs_them_warns_once_at_the_callers_line_and_is_computed_in_single():
    X = blobs(dtype=np.float64) * [1, 1, 1e-20]
    with force_profile(fp64=False):
        with pytest.warns(PrecisionWarning, match="no double precision") as caught:
            model = mixture(n_init=2, tol=1).fit(X)
        assert_same_fit(model, mixture(precision="single", tol=1).fit(X))
    assert [warning.filename for warning in caught if warning.category is PrecisionWarning] == [__file__]


def test_without_doubles_single_data_needs_no_warning_and_fits_as_it_does_with_them():
    with force_profile(fp64=False):
        model = mixture().fit(blobs())
    assert_same_fit(model, mixture().fit(blobs()), 1e-5)


def test_without_doubles_asking_for_them_is_an_error():
    with force_profile(fp64=False), pytest.raises(DeviceError, match="Use precision='single'"):
        mixture(precision="double").fit(blobs())


def test_without_doubles_no_kernel_names_the_type(monkeypatch):
    sources, original = [], session.render
    monkeypatch.setattr(
        session, "render", lambda *args, **values: sources.append(original(*args, **values)) or sources[-1]
    )
    # A profile that no other test uses has no kernel rendered yet.
    with force_profile(fp64=False, compute_units=11):
        model = mixture(init_params="kmeans", precision="single").fit(blobs(dtype=np.float64))
        model.predict_proba(model.sample(5)[0])
    code = [line.partition("//")[0] for source in sources for line in source.splitlines()]
    assert len(sources) > 10
    assert [line for line in code if "double" in line or "fp64" in line] == []

import warnings

import pytest
from sklearn.exceptions import ConvergenceWarning


@pytest.fixture(autouse=True)
def fixed_iterations_do_not_warn():
    """Most tests here run a set number of iterations."""
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        yield

"""A pytest plugin that puts clcluster's classes and functions in the place of scikit-learn's, for its own tests."""

from importlib import import_module

import pytest

from tests.sklearn_suite.differences import DIFFERENCES

PATHS = ("cluster", "mixture", "neural_network")


def pytest_configure():
    for path in PATHS:
        ours, theirs = import_module(f"clcluster.{path}"), import_module(f"sklearn.{path}")
        for name in set(ours.__all__) & set(theirs.__all__):
            setattr(theirs, name, getattr(ours, name))


def pytest_collection_modifyitems(items):
    names = {name for path in PATHS for name in import_module(f"clcluster.{path}").__all__}
    for item in items:
        homes = {value.__module__.partition(".")[0] for name, value in vars(item.module).items() if name in names}
        assert homes == {"clcluster"}, f"{item.module.__name__} does not use clcluster"
        listed = DIFFERENCES.get(item.path.stem, {})
        if reason := listed.get(item.name, listed.get(item.originalname)):
            item.add_marker(pytest.mark.xfail(reason=reason))

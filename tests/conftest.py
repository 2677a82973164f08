from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"


def pytest_addoption(parser):
    parser.addoption("--shared", action="store_true", help="also run the tests that read ../shared")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--shared"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("shared")])
        items[:] = [item for item in items if not item.get_closest_marker("shared")]


@pytest.fixture(scope="session")
def shared():
    """The folder of public data sets beside the checkout, for tests marked `shared`."""
    assert SHARED.is_dir(), f"{SHARED} is missing"
    return SHARED

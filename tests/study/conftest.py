import pytest

from tests.cli.conftest import run as run
from tests.study.tubes import save_tubes


@pytest.fixture
def kinds(tmp_path, monkeypatch):
    """Writes the folder `tubes` into an empty working folder, and gives what each of its events really is."""
    monkeypatch.chdir(tmp_path)
    return save_tubes()

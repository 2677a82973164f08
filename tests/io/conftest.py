import pytest

from clcluster import read_table


@pytest.fixture
def save(tmp_path):
    """Writes text or bytes to a file, and returns its path."""

    def save(content, name="input"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def read(save):
    return lambda content, name="input", **hints: read_table(save(content, name), **hints)

"""Files that are written whole or not at all."""

import errno

import pytest

from clcluster.core.files import write_atomically


def test_the_old_content_stays_until_the_new_is_whole(tmp_path):
    path = tmp_path / "a.bin"
    write_atomically(path, b"old")
    write_atomically(path, lambda file: (file.write(b"new, after "), file.flush(), file.write(path.read_bytes())))
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (b"new, after old", [path])


def test_a_failure_names_the_file_and_leaves_it_as_it_was(tmp_path):
    def full(file):
        file.write(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    path = tmp_path / "a.bin"
    path.write_bytes(b"old")
    with pytest.raises(OSError, match=r"No space left on device: '.*a\.bin'$"):
        write_atomically(path, full)
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (b"old", [path])


def test_a_folder_in_the_way_is_named(tmp_path):
    (tmp_path / "taken").mkdir()
    with pytest.raises(OSError, match=r"taken'$"):
        write_atomically(tmp_path / "taken", b"new")
    assert [path.name for path in tmp_path.iterdir()] == ["taken"]

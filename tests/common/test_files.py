import errno
import os

import pytest

from neuroevo import NeuroevoError
from neuroevo.common.files import refuse_overwriting, replacing, write_atomically


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "model.json"
    path.write_text("old")
    with pytest.raises(OSError, match=r"model\.json") as raised, replacing(path) as file:
        file.write(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert raised.value.errno == errno.ENOSPC
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "old"


def test_a_link_and_private_permissions_survive(tmp_path):
    path, link = tmp_path / "private", tmp_path / "link"
    path.touch(0o600)
    link.symlink_to(path)
    write_atomically(link, b"new")
    assert link.is_symlink()
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o600)


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    write_atomically(pipe, b"new")
    assert os.read(reader, 9) == b"new"
    os.close(reader)


def test_an_input_is_known_under_another_name(tmp_path):
    source, link = tmp_path / "data.csv", tmp_path / "link.csv"
    source.touch()
    link.hardlink_to(source)
    with pytest.raises(NeuroevoError, match="would destroy"):
        refuse_overwriting(link, [tmp_path / "absent", source])

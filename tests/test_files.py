import pytest

from sonoguide.files import SonoguideError, unused_path, written_whole


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "a.txt"
    path.write_text("old")
    with pytest.raises(SonoguideError, match="No space left"), written_whole(path, replace=True) as partial:
        partial.write_text("half")
        raise OSError(28, "No space left on device")
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("a.txt", "old")]


def test_a_file_that_appears_meanwhile_is_not_replaced(tmp_path):
    path = tmp_path / "a.txt"
    with pytest.raises(SonoguideError, match="already exists"), written_whole(path) as partial:
        partial.write_text("ours")
        path.write_text("theirs")
    assert path.read_text() == "theirs"


def test_a_folder_appears_only_when_whole(tmp_path):
    with written_whole(tmp_path / "report") as partial:
        partial.mkdir()
        (partial / "a").touch()
        assert not (tmp_path / "report").exists()
    assert (tmp_path / "report" / "a").exists()


def test_unused_path_counts_up(tmp_path):
    for name in ("a.gif", "a-2.gif"):
        assert unused_path(tmp_path / "a.gif").name == name
        (tmp_path / name).touch()

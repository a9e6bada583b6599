import pytest

from tollens.core.errors import InputError, suggest
from tollens.core.files import atomic_path, read_text, write_text


def test_a_failed_write_leaves_the_old_file_and_no_scratch(tmp_path):
    target = tmp_path / "out.csv"
    write_text(target, "old")
    with pytest.raises(KeyboardInterrupt), atomic_path(target) as scratch:
        scratch.write_text("half")
        raise KeyboardInterrupt
    assert target.read_text() == "old"
    assert list(tmp_path.iterdir()) == [target]


def test_an_unwritable_target_is_named(tmp_path):
    with pytest.raises(InputError, match="cannot write it"):
        write_text(tmp_path, "a folder is in the way")


def test_text_is_read_past_a_byte_order_mark_and_other_encodings_are_named(tmp_path):
    path = tmp_path / "a.rules"
    path.write_bytes("é\r\n".encode("utf-8-sig"))
    assert read_text(path) == "é\n"
    path.write_bytes("a\né".encode("latin-1"))
    with pytest.raises(InputError, match="line 2: this is not UTF-8"):
        read_text(path)


def test_the_nearest_name_is_suggested():
    assert "'Zebra'" in suggest("zebar", ["Zebra", "lion"])
    assert "known: a, b" in suggest("zzz", ["a", "b"])

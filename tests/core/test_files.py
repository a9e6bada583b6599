import os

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


def test_a_replaced_file_keeps_its_permissions_and_its_link(tmp_path):
    target, link = tmp_path / "out.csv", tmp_path / "link.csv"
    target.touch(0o600)
    link.symlink_to(target)
    with atomic_path(link) as scratch:
        scratch.write_text("new")
        assert scratch.stat().st_mode & 0o777 == 0o600
    assert (link.is_symlink(), target.read_text(), target.stat().st_mode & 0o777) == (True, "new", 0o600)


def test_the_contents_reach_the_disk_before_the_name(tmp_path, monkeypatch):
    target, seen = tmp_path / "out.csv", []
    monkeypatch.setattr(os, "fsync", lambda file: seen.append((os.fstat(file).st_size, target.exists())))
    write_text(target, "new")
    assert seen == [(3, False)]


def test_a_read_only_file_is_not_replaced(tmp_path, monkeypatch):
    (target := tmp_path / "out.csv").write_text("old")
    monkeypatch.setattr(os, "access", lambda *_: False)  # root may write anything
    with pytest.raises(InputError, match="Permission denied"):
        write_text(target, "new")
    assert target.read_text() == "old"

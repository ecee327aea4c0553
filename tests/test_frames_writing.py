"""Outputs are complete or absent, and safe to open."""

import csv

import pyarrow as pa
import pytest

from ordboost.files import atomic_write, refuse_overwriting_inputs
from ordboost.frames import TableWriter, open_source


@pytest.mark.parametrize("suffix", ["parquet", "feather", "csv", "tsv"])
def test_batches_round_trip_and_a_failure_keeps_the_old_file(suffix, tmp_path):
    path = tmp_path / f"out.{suffix}"
    with TableWriter(path) as writer:
        for cells in (["a,b", None], ['"c"']):
            writer.write(pa.table({"id": pa.array(cells).dictionary_encode(), "score": [0.5] * len(cells)}))
    with pytest.raises(KeyboardInterrupt), TableWriter(path) as writer:
        writer.write(pa.table({"id": ["half done"]}))
        raise KeyboardInterrupt
    assert open_source(path).to_arrow(["id"])["id"].to_pylist() == ["a,b", None, '"c"']
    assert list(tmp_path.iterdir()) == [path]


def test_text_does_not_become_a_formula(tmp_path):
    with TableWriter(tmp_path / "out.csv") as writer:
        writer.write(pa.table({"=name": ["=1+1", " @x", "-2+3", "+a\nb", "-2.5", "a=b"]}))
    with (tmp_path / "out.csv").open(newline="") as file:
        cells = [row[0] for row in csv.reader(file)]
    assert cells == ["'=name", "'=1+1", "' @x", "'-2+3", "'+a\nb", "-2.5", "a=b"]


def test_an_unknown_suffix_is_refused(tmp_path):
    with pytest.raises(ValueError, match=r"\.parquet"):
        TableWriter(tmp_path / "out.xlsx")


def test_replacing_a_file_keeps_its_links_and_permissions(tmp_path):
    file, link = tmp_path / "file", tmp_path / "link"
    file.touch(0o600)
    link.symlink_to(file)
    with atomic_write(link) as output:
        output.write(b"new")
        assert file.read_bytes() == b""
    assert (file.read_bytes(), file.stat().st_mode & 0o777, link.is_symlink()) == (b"new", 0o600, True)


def test_an_output_may_not_be_an_input(tmp_path):
    folder = tmp_path / "data"
    folder.mkdir()
    (file := folder / "part.parquet").touch()
    (tmp_path / "soft").symlink_to(file)
    (tmp_path / "hard").hardlink_to(file)
    for output, given in [("soft", file), ("hard", file), ("hard", folder), ("data/new.csv", folder)]:
        with pytest.raises(ValueError, match="input"):
            refuse_overwriting_inputs(tmp_path / output, [given])
    refuse_overwriting_inputs(folder / "new.csv", [file])

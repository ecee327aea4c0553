"""Kills and full disks, in forked children whose files may not grow past a size: the system itself stops the write."""

import multiprocessing
import os
import shutil
import signal
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner
from synthetic import mixed_frame

import ordboost
from ordboost.cli import main

resource = pytest.importorskip("resource")

EARLIER = b"the earlier output"
FIT = "fit rows.parquet --target late --n-estimators 3 --n-members 1 -o"
WRITERS = {
    "save": ("out.ordboost", lambda: ordboost.load("model.ordboost").save("out.ordboost")),
    "fit": ("out.ordboost", lambda: main(f"{FIT} out.ordboost".split())),
    "export": ("out.onnx", lambda: main(["export", "model.ordboost", "-o", "out.onnx"])),
    **{
        f"predict-{name}": (name, lambda name=name: main(["predict", "model.ordboost", "rows.parquet", "-o", name]))
        for name in ("out.parquet", "out.feather", "out.csv")
    },
}


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder, frame = tmp_path_factory.mktemp("inputs"), mixed_frame()
    frame.assign(late=frame.index % 3 == 0).to_parquet(folder / "rows.parquet")
    model = ordboost.OrdBoostClassifier(n_estimators=3, n_members=1).fit(folder / "rows.parquet", "late")
    model.predict(frame)  # so that no child has a kernel to compile
    model.save(folder / "model.ordboost")
    return folder


@pytest.fixture(autouse=True)
def folder(inputs, tmp_path, monkeypatch):
    shutil.copytree(inputs, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def run_out_of_room(write, on_overflow):
    """Return the child's exit code and what it reported."""
    reader, writer = os.pipe()

    def child():
        sys.stderr = os.fdopen(writer, "w")
        signal.signal(signal.SIGXFSZ, on_overflow)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))
        write()

    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    process.start()
    process.join(120)
    os.close(writer)
    assert not process.is_alive()
    with os.fdopen(reader) as report:
        return process.exitcode, report.read()


@pytest.mark.parametrize("existed", [True, False])
@pytest.mark.parametrize(("output", "write"), WRITERS.values(), ids=WRITERS)
def test_a_kill_in_mid_write_leaves_no_partial_file_under_the_name(output, write, existed):
    if existed:
        Path(output).write_bytes(EARLIER)
    code, _ = run_out_of_room(write, signal.SIG_DFL)
    assert code == -signal.SIGXFSZ
    assert [path.stat().st_size for path in Path().glob(f".{output}.*.tmp")] == [500]
    assert Path(output).read_bytes() == EARLIER if existed else not Path(output).exists()


@pytest.mark.parametrize(("output", "write"), WRITERS.values(), ids=WRITERS)
def test_a_full_disk_is_reported_and_changes_nothing(output, write):
    Path(output).write_bytes(EARLIER)
    before = set(Path().iterdir())
    code, report = run_out_of_room(write, signal.SIG_IGN)
    assert code == 1 and output in report.splitlines()[-1] and "File too large" in report.splitlines()[-1]
    assert Path(output).read_bytes() == EARLIER
    assert set(Path().iterdir()) == before


@pytest.mark.parametrize(
    "command",
    [
        f"{FIT} rows.parquet",
        f"{FIT} hard-link",
        f"{FIT} soft-link",
        f"{FIT} model.ordboost --warm-start model.ordboost",
        "predict model.ordboost rows.parquet -o ./rows.parquet",
        "predict model.ordboost rows.parquet -o model.ordboost",
        "predict model.ordboost parts -o parts/scores.parquet",
        "export model.ordboost -o model.ordboost",
    ],
)
def test_an_output_that_is_an_input_is_refused(command):
    os.link("rows.parquet", "hard-link")
    Path("soft-link").symlink_to("rows.parquet")
    Path("parts").mkdir()
    shutil.copy("rows.parquet", "parts")
    before = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
    result = CliRunner().invoke(main, command.split())
    assert result.exit_code == 1 and "the input" in result.output
    assert {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()} == before

"""What only a real process shows: its imports, signals, terminal and compilation."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import ordboost

ROOT = Path(__file__).parents[1]
FLIGHTS = ROOT / "data" / "flights.parquet"
ENVIRONMENT = os.environ | {"PYTHONPATH": str(ROOT)}


def python(*arguments, **environment):
    command = [sys.executable, *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, env=ENVIRONMENT | environment, check=False)
    assert result.returncode == 0, result.stderr
    return result


def imports_of(*arguments):
    lines = python("-X", "importtime", "-m", "ordboost", *arguments).stderr.splitlines()
    return {line.rpartition("|")[2].strip() for line in lines}


def test_help_imports_nothing_heavy():
    imported = imports_of("fit", "--help")
    assert "click" in imported
    assert not imported & {"numpy", "pyarrow", "numba"}


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_predict_imports_neither_pandas_nor_a_compiler(tmp_path, suffix):
    table, path = pd.read_parquet(FLIGHTS)[:500], tmp_path / f"test.{suffix}"
    getattr(table, f"to_{suffix}")(path, index=False)
    model = ordboost.OrdBoostClassifier(n_estimators=5).fit(table, "origin")
    model.predict(table)  # so that the kernels are in the cache
    model.save(tmp_path / "model")
    imported = imports_of("predict", tmp_path / "model", path, "--keep", "dest", "-o", tmp_path / f"out.{suffix}")
    assert "numba" in imported
    assert not imported & {"pandas", "sklearn", "scipy.linalg"}


def test_redirected_output_escapes_what_its_code_page_lacks(tmp_path):
    pd.DataFrame({"城市": ["a", "b"] * 20, "y": ["是", "否"] * 20}).to_parquet(tmp_path / "t.parquet")
    fit = ["fit", tmp_path / "t.parquet", "-t", "y", "--n-estimators", "2", "-o", tmp_path / "模型"]
    printed = python("-m", "ordboost", *fit, PYTHONIOENCODING="cp1252").stdout
    assert r"\u57ce\u5e02" in printed and printed.endswith("\\u6a21\\u578b\n")


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_ctrl_c_at_a_terminal_saves_beside_the_earlier_model(tmp_path):
    import pty
    import termios

    output, (screen, terminal) = tmp_path / "late.ordboost", pty.openpty()
    output.write_text("earlier")
    termios.tcsetwinsize(terminal, (24, 120))
    endless = ["--n-estimators", "100000", "--learning-rate", "0.001", "--n-members", "1", "--eval-set", FLIGHTS]
    with subprocess.Popen(
        [sys.executable, "-m", "ordboost", "fit", FLIGHTS, "-t", "late", "-o", output, *endless],
        env=ENVIRONMENT,
        stdout=subprocess.DEVNULL,
        stderr=terminal,
    ) as process:
        try:
            os.close(terminal)
            shown = b""
            while b"log_loss" not in shown and process.poll() is None:  # the progress bar
                shown += os.read(screen, 4096)
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 130
        finally:
            process.kill()
            os.close(screen)
    assert output.read_text() == "earlier"
    assert 0 < ordboost.load(tmp_path / "late.interrupted-1.ordboost").n_estimators_ < 100_000


def test_the_notice_comes_once_and_only_when_compiling(tmp_path):
    script = """
import numpy as np
from ordboost.kernels.lookup import index_keys
for dtype in (np.int64, np.int32):
    index_keys(np.zeros(0, dtype), np.zeros((2, 2), np.int64))
"""
    first, second = (python("-c", script, NUMBA_CACHE_DIR=str(tmp_path)).stderr for _ in range(2))
    assert first.count("compiling kernels") == 1
    assert second == ""


def test_warmup_leaves_nothing_to_compile():
    script = """
import gc, sys
import numba, pandas as pd
from ordboost import OrdBoostClassifier, OrdBoostRegressor
from ordboost.cli import main

main(["warmup"], standalone_mode=False)
compiled = [own for own in gc.get_objects() if type(own) is numba.core.registry.CPUDispatcher]
kernels = [own for own in compiled if own.__module__.startswith("ordboost.kernels") and own.stats.cache_path]
assert len(kernels) > 10
assert not (cold := [own for own in kernels if not own.signatures]), cold
for kernel in kernels:
    kernel.disable_compile()

table, few = pd.read_parquet(sys.argv[1])[::30], {"n_estimators": 6, "early_stopping_rounds": 3}
for target in ("late", "origin", "carrier"):
    OrdBoostClassifier(**few).fit(table, target).predict(table)
OrdBoostClassifier(boosting="plain", time_column="scheduled", **few).fit(table, "late", "distance").predict(table)
OrdBoostRegressor(loss="quantile", quantiles=[0.1, 0.9], **few).fit(table, "distance", eval_set=table).predict(table)
OrdBoostRegressor(loss="gamma", intervals=True, **few).fit(table, "distance").predict_interval(table)
"""
    assert "ready" in python("-c", script, FLIGHTS).stdout

import gc
import multiprocessing
import os
import pickle
import shutil
import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import joblib
import numpy as np
import pyarrow as pa
import pytest
import soak
from synthetic import mixed_frame

import ordboost
from ordboost import OrdBoostClassifier, OrdBoostRegressor
from ordboost.boosting.member import Member
from ordboost.frames import records
from ordboost.model import model as model_module

FRAME = mixed_frame()
TARGET = (FRAME["number"] > 0) ^ (FRAME.index % 5 == 0)
posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and resource limits")


def estimator():
    return OrdBoostClassifier(n_estimators=8, n_members=2, n_jobs=2)


@pytest.fixture(scope="module")
def fitted():
    return estimator().fit(FRAME, TARGET)


@pytest.fixture
def threaded(monkeypatch):
    """Make even a small prediction use the pool."""
    monkeypatch.setattr(model_module, "_WORK_WORTH_THREADS", 0)
    return FRAME.iloc[np.arange(3000) % len(FRAME)]


def test_many_threads_share_one_model_from_its_first_call(fitted, threaded):
    cold, start = pickle.loads(pickle.dumps(fitted)), threading.Barrier(8)
    expected, cells = fitted.predict_proba(threaded), threaded[:400].to_dict("records")

    def serve(thread):
        start.wait()
        singles = [cold.predict_proba_one(record) for record in cells[thread::8]]
        return singles, cold.predict_proba(threaded[thread:])

    with ThreadPoolExecutor(8) as pool:
        for thread, (singles, batch) in enumerate(pool.map(serve, range(8))):
            np.testing.assert_array_equal(singles, expected[thread:400:8])
            np.testing.assert_array_equal(batch, expected[thread:])


def test_fits_in_several_threads_do_not_disturb_each_other(fitted):
    with ThreadPoolExecutor(4) as pool:
        for other in pool.map(lambda _: estimator().fit(FRAME, TARGET), range(4)):
            np.testing.assert_array_equal(other.predict_proba(FRAME), fitted.predict_proba(FRAME))


@pytest.mark.parametrize("method", [pytest.param("fork", marks=posix), "spawn"])
def test_child_processes_fit_and_predict(fitted, threaded, method):
    expected = fitted.predict_proba(threaded)  # the parent's pool now has threads, which a fork does not copy
    with multiprocessing.get_context(method).Pool(1) as pool:
        np.testing.assert_array_equal(pool.apply_async(fitted.predict_proba, [threaded]).get(120), expected)
        refitted = pool.apply_async(estimator().fit, [FRAME, TARGET]).get(120)
    np.testing.assert_array_equal(refitted.predict_proba(threaded), expected)


def test_joblib_workers_fit_and_predict_on_read_only_memory():
    X = FRAME[["number", "exposure"]].to_numpy()
    local = estimator().fit(X, TARGET)
    jobs = [joblib.delayed(estimator().fit)(X, TARGET), joblib.delayed(local.predict_proba)(X)]
    remote, predicted = joblib.Parallel(2, max_nbytes=1, timeout=120)(jobs)
    np.testing.assert_array_equal(predicted, local.predict_proba(X))
    np.testing.assert_array_equal(remote.predict_proba(X), predicted)


def test_nothing_is_left_in_the_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    OrdBoostClassifier(effort="fast").fit(FRAME, TARGET).save("model.ordboost")
    loaded = ordboost.load("model.ordboost")
    loaded.predict(FRAME)
    loaded.to_onnx("model.onnx")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model.onnx", "model.ordboost"]


@pytest.mark.parametrize(("work", "n_steps", "bytes_a_step"), [(soak.fits, 4, 8000), (soak.calls, 600, 30)])
def test_memory_stays_flat(monkeypatch, work, n_steps, bytes_a_step):
    monkeypatch.setattr(records, "REMEMBERED_CELLS", 16)
    steps, sizes = work(), []
    soak.advance(steps, n_steps)
    tracemalloc.start()
    for _ in range(2):
        soak.advance(steps, n_steps)
        gc.collect()
        sys._clear_internal_caches()  # one holds up to 4,096 attribute names, and fills slowly
        sizes.append(tracemalloc.get_traced_memory()[0] + pa.total_allocated_bytes())
    tracemalloc.stop()
    assert sizes[1] - sizes[0] < n_steps * bytes_a_step


@pytest.mark.parametrize(
    "model", [estimator(), OrdBoostRegressor(effort="fast", intervals=True)], ids=["plain", "intervals"]
)
def test_a_fit_frees_its_working_arrays_without_the_garbage_collector(model):
    model.fit(FRAME, TARGET)  # compiling leaves cycles of its own
    gc.collect()
    gc.disable()
    try:
        before = sum(type(thing) is Member for thing in gc.get_objects())
        model.fit(FRAME, TARGET)
        assert sum(type(thing) is Member for thing in gc.get_objects()) == before
    finally:
        gc.enable()


# A fresh process calls a small kernel with one type of number, and prints how many times it had to compile.
CALL = """
import sys, tempfile, numpy as np
from numba.core import caching

def in_step(self, *arguments, write=caching.IndexDataCacheFile._open_for_write):
    print(flush=True)
    sys.stdin.readline()
    return write(self, *arguments)

def unwritable(*arguments, **options):
    raise PermissionError

if "together" in sys.argv:  # let every process choose its file before any writes
    caching.IndexDataCacheFile._open_for_write = in_step
if "read-only" in sys.argv:
    tempfile.TemporaryFile = unwritable  # Numba's probe, which permissions would not fail for the superuser
if "full" in sys.argv:
    import resource
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
if "changed" in sys.argv:  # a Numba whose internals have other names
    del caching.CompileResultCacheImpl
from ordboost.kernels.statistics import pool_words
for kind in sys.argv[1].split(","):
    bins = np.zeros((3, 1), np.uint8)
    pool_words(np.array([0, 3]), np.array([2, -1, 4], kind), bins)
    assert bins.ravel().tolist() == [37, 31, 36]
print(len(pool_words.stats.cache_misses))
"""


def start(folder, *arguments, **variables):
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"} | variables
    command = [sys.executable, "-B", "-c", CALL, *arguments]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, cwd=folder, env=environment, text=True, **pipes)


def compilations(process):
    printed, errors = process.communicate("\n", timeout=120)
    assert process.returncode == 0, errors
    return int(printed)


def test_processes_that_compile_at_once_leave_a_cache_that_serves_even_read_only(tmp_path):
    cache = {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    racing = [start(tmp_path, kind, "together", **cache) for kind in ("int8", "int8", "int64")]
    for process in racing:
        process.stdout.readline()
    assert [compilations(process) for process in racing] == [1, 1, 1]
    assert compilations(start(tmp_path, "int8,int64", "read-only", **cache)) == 0


def test_a_numba_without_the_internals_that_we_extend_still_compiles_and_caches(tmp_path):
    assert [compilations(start(tmp_path, "int8", "changed", NUMBA_CACHE_DIR=str(tmp_path))) for _ in range(2)] == [1, 0]


@posix
def test_a_full_disk_does_not_stop_compilation(tmp_path):
    assert compilations(start(tmp_path, "int8", "full", NUMBA_CACHE_DIR=str(tmp_path))) == 1
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


@posix
def test_a_read_only_install_and_home(tmp_path):
    """Files stand where the folders would have to be made, which stops even the superuser."""
    install = tmp_path / "ordboost"
    shutil.copytree(Path(ordboost.__file__).parent, install, ignore=shutil.ignore_patterns("__pycache__"))
    for blocked in (install / "kernels" / "__pycache__", tmp_path / "home"):
        blocked.touch()
    before, home = set(tmp_path.rglob("*")), str(tmp_path / "home")
    assert compilations(start(tmp_path, "int8", HOME=home, XDG_CACHE_HOME=home)) == 1
    assert set(tmp_path.rglob("*")) == before

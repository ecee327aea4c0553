import sys

import numpy as np
import pandas as pd
import psutil
import pytest
from scipy import sparse
from synthetic import drawn_model, mixed_frame

from ordboost import OrdBoostClassifier, OrdBoostRegressor, limits, memory
from ordboost.boosting.footprint import member_bytes
from ordboost.boosting.member import Member
from ordboost.model.file import from_bytes, to_bytes

RNG = np.random.default_rng(0)
X = RNG.normal(size=(600, 4))
Y = X[:, 0] + X[:, 1] ** 2
ONE_TREE = {"n_estimators": 1, "n_members": 1}


def test_the_deepest_trees_work_and_deeper_ones_are_refused():
    bits = RNG.integers(0, 2, (20_000, 16))
    model = OrdBoostRegressor(max_depth=limits.MAX_DEPTH, boosting="plain", colsample=1.0, **ONE_TREE)
    model.set_params(monotone_constraints=[1] * 16)  # which keeps derived features out
    model.fit(bits, bits.sum(axis=1))
    assert model.model_.forest.depths[0] == 16
    assert np.corrcoef(model.predict(bits), bits.sum(axis=1))[0, 1] > 0.9
    with pytest.raises(ValueError, match="max_depth must be a whole number from 1 to 16"):
        OrdBoostRegressor(max_depth=17).fit(X, Y)


@pytest.mark.parametrize(
    ("target", "message"),
    [
        (Y, "continuous.*Use a regressor"),
        (Y.astype(object), "continuous.*Use a regressor"),
        (np.arange(600), "looks like an identifier"),
        ([f"customer-{row}" for row in range(600)], "looks like an identifier"),
        ((Y * 200).astype(int), "identifier or a measurement.*use a regressor"),
    ],
)
def test_a_classifier_refuses_measurements_and_identifiers(target, message):
    with pytest.raises(ValueError, match=message):
        OrdBoostClassifier().fit(X, target)


def test_a_long_tail_of_rare_classes_is_accepted():
    target = np.append(np.arange(540) % 3, np.arange(3, 63))
    assert len(OrdBoostClassifier(**ONE_TREE).fit(X, target).classes_) == 63


def test_too_many_classes_targets_columns_and_rows():
    n_outputs = limits.MAX_OUTPUTS + 1
    with pytest.raises(ValueError, match="2,001 classes, and the limit is 2,000"):
        OrdBoostClassifier().fit(np.zeros((2 * n_outputs, 1)), np.arange(2 * n_outputs) // 2)
    with pytest.raises(ValueError, match="2,001 targets, and the limit is 2,000"):
        OrdBoostRegressor().fit(X, np.zeros((600, n_outputs)))
    with pytest.raises(ValueError, match="10,000,000,000 columns, and the limit is 2,097,152"):
        OrdBoostRegressor().fit(sparse.csr_array((600, 10**10)), Y)
    with pytest.raises(ValueError, match="3,000,000,000 rows, and the limit for one process"):
        OrdBoostRegressor().fit(np.broadcast_to(0.0, (3 * 10**9, 1)), np.broadcast_to(0.0, 3 * 10**9))


def test_a_model_too_large_to_save_is_refused_before_it_is_grown():
    with pytest.raises(ValueError, match=r"unpacked, and the limit is 4\.0 GiB\. Fit with a lower max_depth"):
        OrdBoostRegressor(max_depth=16, n_estimators=10_000).fit(X, Y)


@pytest.fixture
def little_memory(monkeypatch):
    monkeypatch.setattr(memory, "free_memory", lambda: 40 << 20)


def test_a_fit_that_cannot_fit_says_what_to_change(little_memory):
    with pytest.raises(MemoryError, match=r"needs about .* and 40 MiB is free\. Fit with a lower max_depth"):
        OrdBoostRegressor(max_depth=16, n_estimators=2, n_members=2).fit(X, Y)
    tall = np.arange(50_000.0)[:, None]
    with pytest.raises(ValueError, match="lower n_members, on fewer rows"):
        OrdBoostRegressor(n_estimators=1, n_members=64).fit(tall, tall[:, 0])
    assert OrdBoostRegressor(**ONE_TREE).fit(X, Y).n_estimators_ == 1


def test_a_file_too_large_to_read_and_a_model_too_large_to_load(monkeypatch, tmp_path):
    pd.DataFrame(X).add_prefix("x").assign(y=Y).to_parquet(tmp_path / "rows.parquet")
    data = to_bytes(drawn_model(mixed_frame()))
    monkeypatch.setattr(memory, "_TRIFLE", 0)
    monkeypatch.setattr(memory, "free_memory", lambda: 2000)
    with pytest.raises(MemoryError, match="Reading this table needs"):
        OrdBoostRegressor().fit(tmp_path / "rows.parquet", "y")
    with pytest.raises(MemoryError, match="The model needs"):
        from_bytes(data)


def allocated(state):
    return (
        state.nbytes if isinstance(state, np.ndarray) else sum(map(allocated, state)) if isinstance(state, tuple) else 0
    )


@pytest.mark.parametrize(("n_rows", "n_classes", "depth"), [(30_000, 2, 4), (600, 2, 12), (10_000, 20, 7)])
def test_the_estimate_is_near_what_a_member_allocates(monkeypatch, n_rows, n_classes, depth):
    ratios, grow = [], Member.start_round

    def measured(member, *arguments):
        estimate = member_bytes(member.plan, member.objective.loss, len(member.order.rows))
        ratios.append(sum(estimate) / allocated(member.growth))
        return grow(member, *arguments)

    monkeypatch.setattr(Member, "start_round", measured)
    OrdBoostClassifier(max_depth=depth, **ONE_TREE).fit(RNG.normal(size=(n_rows, 6)), np.arange(n_rows) % n_classes)
    assert 0.7 < ratios[-1] < 1.4


def write_tree(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text + "\n")


def test_a_containers_limit_counts_even_when_it_is_set_on_a_parent_group(tmp_path):
    stat = "anon 300\nactive_file 40\ninactive_file 60"
    groups = {
        "pod/memory.max": "1000",
        "pod/memory.current": "400",
        "pod/memory.stat": stat,
        "pod/app/memory.max": "max",
    }
    write_tree(tmp_path / "sys/fs/cgroup", groups)
    write_tree(tmp_path, {"proc/self/cgroup": "0::/pod/app"})
    assert list(memory.room_in_control_groups(tmp_path)) == [700]


def test_the_older_control_groups_as_a_container_sees_them(tmp_path):
    files = {"limit_in_bytes": "900", "usage_in_bytes": "500", "stat": "inactive_file 1\ntotal_inactive_file 50"}
    write_tree(tmp_path / "sys/fs/cgroup/memory", {f"memory.{name}": text for name, text in files.items()})
    write_tree(tmp_path, {"proc/self/cgroup": "5:cpu,cpuacct:/docker/1\n4:memory:/docker/1\n0::/"})
    assert list(memory.room_in_control_groups(tmp_path)) == [450]


@pytest.mark.skipif(sys.platform != "linux", reason="these limits are Linux's")
def test_free_memory_is_the_tightest_of_the_limits(monkeypatch):
    monkeypatch.setattr(psutil.Process, "rlimit", lambda process, _: (process.memory_info().vms + (50 << 20), -1))
    assert 40 << 20 < memory.free_memory() < 60 << 20
    monkeypatch.setattr(memory, "room_in_control_groups", lambda root: [1234])
    assert memory.free_memory() == 1234

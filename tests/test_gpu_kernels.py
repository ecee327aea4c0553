"""Each GPU kernel against its naive twin. Without a GPU, `test_gpu` runs a few of these in `simulator`."""

import naive
import numpy as np
import pytest
import test_kernels
from gpu import gpu_only
from growing import perform, segments_of
from test_kernels import TASKS, naive_cells, scores_of, splits_of, started
from test_kernels import drawn as drawn_on_cpu

from ordboost.boosting.grower import split_steps
from ordboost.features.order import Order
from ordboost.features.statistics import level_grids
from ordboost.kernels.steps import SAMPLE

pytestmark = gpu_only


def on_gpu(member, steps):
    """Take these steps on the GPU, and give the member their outcome."""
    from ordboost.cuda.member import GpuMember

    twin = GpuMember(member)
    twin.send_trees(member.growth.trees)
    twin.launcher(steps)()
    twin.fetch_trees(member.growth.trees)
    twin.fetch_scores()
    return twin


def drawn(twin):
    """The rows in order, and their cells as `naive_cells` has them."""
    sample = twin.growth.sample
    starts, sizes, rows, pairs = (
        own.copy_to_host() for own in (sample.starts, sample.sizes, sample.rows, sample.pairs)
    )
    places = np.concatenate([start + np.arange(size) for start, size in zip(starts, sizes, strict=True)])
    places = places[np.argsort(rows[places])]
    pairs = pairs.transpose(2, 0, 1)[places].reshape(len(places), -1, 2, 2) / twin.growth.rows.steps.copy_to_host()
    roles = twin.host.growth.sample.roles[segments_of(twin.host)[rows[places]]].reshape(-1, 1, 2, 4)
    return rows[places], (np.tile(pairs, 2) * roles).reshape(len(places), -1, 4)


@pytest.mark.parametrize("task", TASKS)
def test_cells_hold_each_supporting_models_derivatives(task):
    member = started(task)
    rows, cells = drawn(on_gpu(member, [(SAMPLE, 0)]))
    np.testing.assert_array_equal(rows, np.arange(member.order.n_training))
    np.testing.assert_allclose(cells, naive_cells(member), atol=1e-4)


@pytest.mark.parametrize("task", ["squared", "softmax"])
def test_the_cpu_draws_the_same_rows_with_the_same_weights(task):
    member = started(task, subsample=0.3)
    perform(member, [(SAMPLE, 0)])
    for found, wanted in zip(drawn(on_gpu(member, [(SAMPLE, 0)])), drawn_on_cpu(member), strict=True):
        np.testing.assert_allclose(found, wanted, atol=1e-3)


@pytest.mark.parametrize(("depth", "bins_offered"), [(3, 5), (7, 256)])
@pytest.mark.parametrize(
    ("task", "gain_share", "subsample"), [("squared", 0, 1), ("logistic", 0.5, 0.6), ("softmax", 1, 0.6)]
)
def test_each_level_takes_the_best_split_of_a_brute_force_search(task, gain_share, subsample, depth, bins_offered):
    settings = {"gain_share": gain_share, "subsample": subsample, "bins_offered": bins_offered, "max_depth": depth}
    member = started(task, max_columns=13, **settings)
    rows, cells = drawn(on_gpu(member, split_steps(depth)))
    (_, _, candidates, thinned, _, _, trees), splits = member.growth, splits_of(member)
    first = thinned.first[trees.phases[0]]
    offered = [
        (column, candidates.low[at], candidates.high[at])
        for column in trees.columns[0]
        for at in thinned.candidates[first[column] : first[column + 1]]
    ]

    def score(tree):
        return naive.split_score(cells, naive.leaves(member.bins[:, rows], tree), 3.0, gain_share)

    assert len(splits) >= 3
    for level in range(len(splits)):
        best = max(score([*splits[:level], split]) for split in offered)
        assert score(splits[: level + 1]) == pytest.approx(best, rel=1e-4)
        assert trees.gains[0, level] == pytest.approx(best - score(splits[:level]), rel=1e-3, abs=1e-4)


@pytest.mark.parametrize("linear", [False, True])
@pytest.mark.parametrize("task", ["squared", "logistic", "softmax", "outputs", "tweedie"])
def test_each_model_takes_a_newton_step_on_its_own_segments(task, linear, monkeypatch):
    monkeypatch.setattr(test_kernels, "perform", on_gpu)
    test_kernels.test_each_model_takes_a_newton_step_on_its_own_segments(task, linear)


@pytest.mark.parametrize(
    ("task", "settings"),
    [
        ("logistic", {"linear_leaves": True, "subsample": 0.5, "score_noise": 0.5, "max_columns": 9}),
        ("softmax", {"linear_leaves": True, "ordered": False, "reg_alpha": 0.5}),
        ("squared", {"min_split_gain": 1.0, "max_depth": 5}),
        ("huber", {"linear_leaves": True}),
        ("quantiles", {}),
    ],
)
def test_a_whole_tree_is_the_cpus(task, settings):
    member, other = started(task, **settings), started(task, **settings)
    on_gpu(member, member.steps)
    perform(other, other.steps)
    for found, wanted in zip(member.growth.trees, other.growth.trees, strict=True):
        np.testing.assert_allclose(found, wanted, rtol=2e-3, atol=1e-3)
    np.testing.assert_allclose(scores_of(member), scores_of(other), atol=1e-3)


@pytest.mark.parametrize(("n_targets", "block_share"), [(1, 1.0), (3, 0.2)])
def test_ordered_statistics(n_targets, block_share):
    from ordboost.cuda.backend import GpuStatisticTargets

    rng = np.random.default_rng(0)
    codes, opens_block = rng.integers(9, size=200, dtype=np.int32), np.append(True, rng.random(199) < block_share)
    values = np.column_stack([np.ones(200), rng.random((200, n_targets))]).astype(np.float32)
    grids, order = level_grids(np.full(n_targets, 0.4)), Order(np.arange(200), opens_block, (50, 100, 150))
    found = GpuStatisticTargets(values, 200).ordered(grids, codes, 9, values, order)
    np.testing.assert_array_equal(found, naive.ordered_bins(codes, values, opens_block, 150, grids))

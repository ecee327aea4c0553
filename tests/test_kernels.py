"""Each kernel against its naive twin. `test_processors` runs this file again on narrower vector units."""

import time
from concurrent.futures import ThreadPoolExecutor

import naive
import numba
import numpy as np
import pytest
from growing import frame_and_score, grow, member_for, perform, segments_of

from ordboost.boosting.grower import leaf_steps, split_steps
from ordboost.boosting.losses.classification import Logistic, Softmax
from ordboost.boosting.losses.regression import Huber, Quantile, SquaredError, Tweedie
from ordboost.dataset import Targets
from ordboost.features.bins import find_borders, to_bins
from ordboost.features.definitions import Key, Statistic
from ordboost.features.statistics import level_grids
from ordboost.kernels import simd, state
from ordboost.kernels.statistics import pool_words, residual_z_score
from ordboost.kernels.steps import DONE, DRAWN, SAMPLE
from ordboost.model.binner import Binner
from ordboost.model.evaluator import Evaluator
from ordboost.model.forest import Forest

FRAME, SCORE = frame_and_score()
WEIGHTS = np.random.default_rng(1).uniform(0.5, 1.5, len(SCORE))
TASKS = {
    "squared": (SquaredError(), SCORE[:, None]),
    "logistic": (Logistic(), (SCORE[:, None] > 0).astype(int)),
    "softmax": (Softmax(5), np.digitize(SCORE, [-1, -0.3, 0.3, 1])[:, None]),
    "outputs": (SquaredError(2), np.column_stack([SCORE, FRAME.x2])),
    "tweedie": (Tweedie(1.4), np.maximum(SCORE, 0)[:, None]),
    "huber": (Huber(0.7), SCORE[:, None]),
    "quantiles": (Quantile((0.2, 0.7)), SCORE[:, None]),
}


def started(task, **settings):
    """A member whose four models have already drifted apart, with one tree planned."""
    loss, targets = TASKS[task]
    member = member_for(FRAME, loss, Targets(targets, WEIGHTS), **settings)
    grow(member, 3)
    member.start_round(member.sampler.draw(1))
    return member


def scores_of(member):
    return member.by_row(member.growth.rows.scores).astype(np.float64)


def kernel_targets(member):
    return member.objective.loss.kernel_targets(member.targets.values[member.order.rows], member.objective.units)


def naive_derivatives(member):
    """Gradients and hessians, each (rows, outputs, models)."""
    rows, loss = member.order.rows, member.objective.loss
    parameters = loss.kernel_parameters(member.objective.units)
    targets, scores = kernel_targets(member).astype(np.float32), scores_of(member)
    each = [naive.derivatives(loss.kernel, parameters, targets, scores[..., model]) for model in range(state.MODELS)]
    return np.moveaxis(each, 0, -1) * WEIGHTS[rows, None, None]


def naive_cells(member):
    """(training rows, directions x pairs, 4)."""
    gradients, hessians = naive_derivatives(member)
    directions = np.ones((1, 1))
    if gradients.shape[1] > 1:
        directions = member.growth.trees.directions[0, :, :: state.MODELS][:, : gradients.shape[1]]
    segments, pairs = segments_of(member), []
    for direction in directions:
        for model in (0, 1):
            both = np.column_stack([gradients[..., model] @ direction, hessians[..., model] @ direction**2])
            pairs.append(np.hstack([both * (segments <= model)[:, None], both * (segments == model + 1)[:, None]]))
    return np.stack(pairs, axis=1)[: member.order.n_training]


def drawn(member):
    rows, sample = member.growth.rows, member.growth.sample
    places = np.concatenate(
        [start + np.arange(size) for start, size in zip(rows.chunks[:, 3], sample.sizes, strict=False)]
    )
    return sample.rows[places], sample.cells.reshape(len(sample.rows), -1, 4)[places]


def splits_of(member):
    candidates, trees = member.growth.candidates, member.growth.trees
    return [(column, candidates.low[i], candidates.high[i]) for column, i, *_ in trees.splits[0, : trees.depths[0]]]


@pytest.mark.parametrize("task", TASKS)
def test_cells_hold_each_supporting_models_derivatives(task):
    member = started(task)
    perform(member, [(SAMPLE, 0)])
    rows, cells = drawn(member)
    np.testing.assert_array_equal(rows, np.arange(member.order.n_training))
    np.testing.assert_allclose(cells, naive_cells(member), atol=1e-4)


def test_sampling_favours_large_gradients_and_keeps_the_sums():
    member = started("squared", subsample=0.3)
    wanted, totals, times_drawn = naive_cells(member), [], np.zeros(member.order.n_training)
    for _ in range(300):
        member.start_round(member.sampler.draw(1))
        perform(member, [(SAMPLE, 0)])
        rows, cells = drawn(member)
        totals.append(cells.sum(axis=0))
        times_drawn[rows] += 1
    assert times_drawn.mean() / 300 == pytest.approx(0.3, abs=0.01)
    assert np.corrcoef(times_drawn, np.abs(wanted[:, 1, 0] + wanted[:, 1, 2]))[0, 1] > 0.8
    np.testing.assert_allclose(np.mean(totals, axis=0), wanted.sum(axis=0), atol=4)


def test_overflowing_gradients_cannot_overfill_the_sample():
    member = started("squared", subsample=0.1)
    member.growth.rows.scores[:] = 1e30
    perform(member, [(SAMPLE, 0)])
    assert member.growth.sample.sizes.sum() < 0.12 * member.order.n_training


@pytest.mark.parametrize("bins_offered", [3, 7])
def test_thinned_trees_are_offered_few_borders_each_and_all_between_them(bins_offered):
    member = started("squared", bins_offered=bins_offered)
    candidates, thinned = member.growth.candidates, member.growth.thinned
    assert set(thinned.candidates) == set(range(len(candidates.low)))
    assert np.diff(thinned.first)[:, 0].max() <= bins_offered + 2 < np.diff(candidates.first)[0] / 2


@pytest.mark.parametrize(("depth", "bins_offered"), [(3, 256), (3, 5), (8, 5)])
@pytest.mark.parametrize(
    ("task", "gain_share", "subsample"), [("squared", 0, 1), ("logistic", 0.5, 0.6), ("softmax", 1, 0.6)]
)
def test_each_level_takes_the_best_split_of_a_brute_force_search(task, gain_share, subsample, depth, bins_offered):
    settings = {"gain_share": gain_share, "subsample": subsample, "bins_offered": bins_offered, "max_depth": depth}
    member = started(task, max_columns=13, **settings)
    member.growth.search.sums[:] = 77  # as an earlier tree leaves them, in slots that this one leaves empty
    perform(member, split_steps(depth))
    (rows, cells), candidates, splits = drawn(member), member.growth.candidates, splits_of(member)
    bins, columns = member.bins[:, rows], member.growth.trees.columns[0]
    thinned, first = member.growth.thinned, member.growth.thinned.first[member.growth.trees.phases[0]]
    offered = [
        (c, candidates.low[i], candidates.high[i]) for c in columns for i in thinned.candidates[first[c] : first[c + 1]]
    ]

    def score(tree):
        return naive.split_score(cells, naive.leaves(bins, tree), member.plan.settings.reg_lambda, gain_share)

    assert len(splits) >= min(depth, 5)
    for level in range(len(splits)):
        best = max(score([*splits[:level], split]) for split in offered)
        assert score(splits[: level + 1]) == pytest.approx(best, rel=1e-4)
        assert member.growth.trees.gains[0, level] == pytest.approx(best - score(splits[:level]), rel=1e-2)


def test_stripes_of_rows_add_up_to_the_same_tree():
    whole, striped = started("logistic", max_depth=5), started("logistic", max_depth=5)
    search = striped.growth.search
    striped.growth = striped.growth._replace(search=search._replace(sums=search.sums.repeat(3, axis=0) + 77))
    for member in (whole, striped):
        perform(member, split_steps(5))
    assert splits_of(striped) == splits_of(whole)
    np.testing.assert_allclose(striped.growth.trees.gains, whole.growth.trees.gains, rtol=1e-2)


def test_a_thread_that_waits_for_another_holds_no_task():
    member = started("squared")
    [job] = member.jobs(member.steps, range(1), 1)
    schedule, counters = job.args[2:4]
    counters[DRAWN] = n_tasks = schedule[0, 4]  # as if threads had drawn the whole first step, and lost their cores
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(job)
        while counters[DRAWN] == n_tasks and not waiting.done():
            time.sleep(0.01)
        member.abort()
    assert counters[DRAWN] > n_tasks and not counters[DRAWN + 1 :].any() and not counters[DONE]


@pytest.mark.parametrize("linear", [False, True])
@pytest.mark.parametrize("task", ["squared", "logistic", "softmax", "outputs", "tweedie"])
def test_each_model_takes_a_newton_step_on_its_own_segments(task, linear):
    member = started(task, linear_leaves=linear)
    (gradients, hessians), expected = naive_derivatives(member), scores_of(member)
    perform(member, member.steps)
    column, leaves = member.growth.trees.slope_columns[0], naive.leaves(member.bins, splits_of(member))
    n_bins = member.growth.candidates.n_bins[column]
    z, ridge = naive.slope_inputs(member.bins[column], n_bins // 2), member.growth.leaves.slope_lambda * n_bins**2
    assert (column >= 0) == linear
    for leaf, output, model in np.ndindex(8, *expected.shape[1:]):
        own = (leaves == leaf) & (segments_of(member) <= model)
        sums = gradients[own, output, model], hessians[own, output, model]
        value, slope = naive.leaf_step(*sums, z[own] if linear else None, 3.0, ridge)
        expected[leaves == leaf, output, model] += 0.3 * (value + slope * z[leaves == leaf])
    np.testing.assert_allclose(scores_of(member), expected, atol=2e-3)
    np.testing.assert_allclose(
        member.growth.trees.covers[0, :, 0], np.bincount(leaves, WEIGHTS[member.order.rows], 8), 1e-5
    )


def test_line_search_comes_close_to_each_leafs_exact_quantile():
    member = started("quantiles", reg_lambda=0.0, learning_rate=1.0)
    perform(member, split_steps(3))
    leaves, weights = naive.leaves(member.bins, splits_of(member)), WEIGHTS[member.order.rows]
    errors = kernel_targets(member) - scores_of(member)[..., 3]
    perform(member, leaf_steps(member.objective.loss))
    for output, level in enumerate((0.2, 0.7)):
        own, exact = errors[:, output], np.zeros(8)
        for leaf in np.unique(leaves):
            exact[leaf] = np.quantile(
                own[leaves == leaf], level, weights=weights[leaves == leaf], method="inverted_cdf"
            )
        before, found, best = (
            weights @ np.maximum(level * (own - step[leaves]), (level - 1) * (own - step[leaves]))
            for step in (np.zeros(8), member.growth.trees.values[0, :, output], exact)
        )
        assert before - found > 0.9 * (before - best) > 0


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("max_bins", [2, 17, 255])
def test_binning(dtype, max_bins):
    values = np.append(np.random.default_rng(0).normal(size=900), [np.nan, np.inf, -np.inf, 0]).astype(dtype)
    borders = find_borders(values, max_bins)
    values = np.concatenate(
        [values, on := borders.astype(dtype), np.nextafter(on, dtype(9)), np.nextafter(on, dtype(-9))]
    )
    assert 0.9 * (max_bins - 1) <= len(borders) < max_bins
    np.testing.assert_array_equal(to_bins(values, borders), naive.bins_of(values, borders))


@pytest.mark.parametrize("n_targets", [1, 3])
def test_ordered_statistics_and_residual_z_score(n_targets):
    rng = np.random.default_rng(0)
    codes, opens_block = rng.integers(9, size=200, dtype=np.int32), np.append(True, rng.random(199) < 0.4)
    targets = np.column_stack([np.ones(200), rng.random((200, n_targets))]).astype(np.float32)
    grids = level_grids(np.full(n_targets, 0.4))
    found = grids.ordered(codes, targets, opens_block, 150, np.zeros((9, 1 + n_targets)))
    np.testing.assert_array_equal(found, naive.ordered_bins(codes, targets, opens_block, 150, grids))
    evidence = residual_z_score(codes, targets, opens_block, 5.0, np.zeros((9, 1 + n_targets)))
    assert evidence == pytest.approx(naive.residual_z_score(codes, targets, opens_block, 5.0))


def test_word_pooling():
    starts, scores = np.array([0, 0, 1, 4, 7]), np.array([-3, 20, 20, -1, -30, -30, 2], np.int8)
    pooled = np.empty((3, 4), np.uint8)
    pool_words(starts, scores, pooled)
    assert pooled.T.tolist() == [naive.pooled_words(own) for own in np.split(scores, starts[1:-1])]


@pytest.mark.parametrize("radix", [12, 5000], ids=["direct", "hashed"])
def test_looking_up_combinations(radix):
    rng = np.random.default_rng(0)
    digits = rng.integers(12, size=(2, 300), dtype=np.int32) * (radix // 12)
    numbers = digits[0].astype(int) * radix + digits[1]
    key = Key((0, 1), (radix, radix), np.unique(numbers[:100]))
    features = [Statistic(key, i, rng.integers(1, 30, len(key.cells) + 1, np.uint8)) for i in range(2)]
    binner = Binner(features)
    for feature, found in zip(features, binner.bins(dict(enumerate(digits)), 0, 300)[binner.rows], strict=True):
        table = dict(zip(key.cells, feature.bins, strict=False))
        assert found[:300].tolist() == [table.get(number, feature.bins[-1]) for number in numbers]


@pytest.mark.parametrize("n_outputs", [1, 3, 40])
def test_evaluator(n_outputs):
    rng = np.random.default_rng(0)
    depths = np.arange(11)
    n_leaves, bins = (1 << depths).sum(), rng.integers(256, size=(7, 640), dtype=np.uint8)
    ranges = np.sort(rng.integers(256, size=(depths.sum(), 2)))
    values, slopes = rng.normal(size=(2, n_leaves, n_outputs)).astype(np.float32)
    splits = np.column_stack([rng.integers(7, size=depths.sum()), ranges])
    unused = np.ones(n_leaves, np.float32)
    forest = Forest(depths, depths, depths % 3 - 1, depths * 20, splits, values, slopes / 100, unused, unused)
    found = Evaluator(forest, np.arange(7)).sum(bins, 601)
    np.testing.assert_allclose(found, naive.forest_sum(forest, bins)[:601], atol=1e-4)


def test_vector_loads_and_stores_obey_bounds_checking():
    @numba.njit(boundscheck=True)
    def copy(values, source, target):
        simd.store(values, target, simd.load(values, source, 4))

    values = np.arange(8, dtype=np.float32)
    copy(values, 4, 0)
    assert values.tolist() == [4, 5, 6, 7] * 2
    for source, target in ((5, 0), (-1, 0), (0, 5)):
        with pytest.raises(IndexError):
            copy(values, source, target)

"""The prediction kernels at their edges. `test_processors` runs this file again on narrower vector units."""

import platform

import naive
import numba
import numpy as np
import pytest

from ordboost.features.bins import to_bins
from ordboost.kernels import evaluator, histograms, simd, state
from ordboost.model.evaluator import Evaluator
from ordboost.model.forest import Forest
from ordboost.model.links import LINKS

NORMAL = np.random.default_rng(0).normal(size=254)
BORDERS = {
    "none": [],
    "one": [0.5],
    "normal": NORMAL,
    "long tails": np.exp(20 * NORMAL),
    "two tight clusters": NORMAL + 1e9 * (NORMAL > 0),
    "neighbours": 1 + np.arange(254) * 2.0**-52,
    "tiny": NORMAL * 1e-310,
    "huge": [-1.7e308, -1e300, 0, 1e305, 1.7e308],
    "infinite": [-np.inf, 3],
    "only infinite": [-np.inf],
}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", BORDERS)
def test_numbers_at_and_beside_every_border_get_their_bins(name, dtype):
    borders = np.unique(np.array(BORDERS[name], np.float64))
    with np.errstate(over="ignore"):
        near = np.append(borders, [np.nan, np.inf, -np.inf, 0.0, -0.0, 1e38, -1e38]).astype(dtype)
        values = np.concatenate([near, np.nextafter(near, np.inf), np.nextafter(near, -np.inf)])
    values = np.resize(values, 2 * len(values) + 601)  # long enough for the grid, and with an odd tail
    expected = naive.bins_of(values, borders)
    np.testing.assert_array_equal(to_bins(values, borders), expected)
    np.testing.assert_array_equal(to_bins(values[:100], borders), expected[:100])


def forest_and_bins(n_outputs, n_features, deepest=8):
    """More trees than one subtotal has. Some splits take every bin, and the last trees have few leaves."""
    rng = np.random.default_rng(0)
    depths = np.append(rng.integers(9, size=149), [deepest, 1, 0, 0])
    n_leaves, n_splits = (1 << depths).sum(), depths.sum()
    ranges = np.sort(rng.integers(-40, 300, size=(n_splits, 2)).clip(0, 255))
    splits = np.column_stack([rng.integers(n_features, size=n_splits), ranges])
    sloped, origins = rng.choice([-1, 0, n_features - 1], len(depths)), rng.choice([0, 255], len(depths))
    values, slopes = rng.normal(size=(2, n_leaves, n_outputs)).astype(np.float32)
    unused = np.ones(n_leaves, np.float32)
    forest = Forest(depths, depths, sloped, origins, splits, values, slopes / 100, unused, unused)
    return forest, rng.integers(-20, 280, size=(n_features, 320)).clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize("n_features", [1, 16, 17, 300, evaluator.MOST_PAGED, evaluator.MOST_PAGED + 1])
@pytest.mark.parametrize(("n_outputs", "deepest"), [(1, 8), (1, 9), (1, 16), (3, 8), (11, 10), (40, 9)])
def test_a_row_has_the_same_sum_alone_and_anywhere_in_a_batch(n_outputs, deepest, n_features):
    forest, bins = forest_and_bins(n_outputs, n_features, deepest)
    own = Evaluator(forest, np.arange(n_features))
    found = own.sum(bins, 301)
    np.testing.assert_allclose(found, naive.forest_sum(forest, bins)[:301], atol=1e-4)
    for start, n_rows in ((0, 1), (7, 1), (300, 1), (250, 2), (201, 64)):
        np.testing.assert_array_equal(own.sum(bins[:, start:].copy(), n_rows), found[start : start + n_rows])


@pytest.mark.parametrize("n_outputs", [1, 3])
@pytest.mark.parametrize("trees", [[], [152], [0, 5, 77, 150, 151]], ids=len)
def test_some_trees_add_up_as_a_forest_of_them_does(trees, n_outputs):
    (forest, bins), trees = forest_and_bins(n_outputs, 5), np.array(trees, np.int64)
    expected = naive.forest_sum(forest.take(trees), bins)
    for n_rows in (1, 320):
        of_the_whole = Evaluator(forest, np.arange(5)).sum(bins, n_rows, trees)
        np.testing.assert_allclose(of_the_whole, expected[:n_rows], atol=1e-5)
        on_their_own = Evaluator(forest.take(trees), np.arange(5)).sum(bins, n_rows)
        np.testing.assert_allclose(on_their_own, expected[:n_rows], atol=1e-5)


@pytest.mark.parametrize("n_outputs", [1, 3, 40])
def test_more_rows_than_one_pass_takes(n_outputs):
    forest, bins = forest_and_bins(n_outputs, 5)
    own, n_rows = Evaluator(forest, np.arange(5)), 100 * 320 - 7
    expected = np.tile(own.sum(bins, 320), (100, 1))[:n_rows]
    np.testing.assert_array_equal(own.sum(np.tile(bins, 100), n_rows), expected)


def test_one_rows_probabilities_are_those_of_a_batch():
    scores = np.append(5 * NORMAL, [0, -800, 800, np.inf, -np.inf])[:, None]
    alone = np.concatenate([LINKS["binary"](row[None]) for row in scores])
    np.testing.assert_array_equal(alone, LINKS["binary"](scores))


@pytest.mark.skipif(platform.machine() not in ("aarch64", "arm64"), reason="needs Arm: see .ci/arm")
def test_the_inner_loops_are_neon_instructions():
    def instructions(function, *arguments):
        compiled = numba.njit(function, _nrt=False)  # afresh, since cached code cannot be inspected
        compiled(*arguments)
        lines = [line.split() for text in compiled.inspect_asm().values() for line in text.splitlines()]
        # Apple spells `fadd v0.4s, ...` as `fadd.4s v0, ...`.
        text = [" ".join(words[:2]) for words in lines if len(words) > 1]
        return {
            (line.split()[0].split(".")[0], shape) for line in text for shape in ("4s", "16b") if f".{shape}" in line
        }

    def add_row(sums, bins, cells):
        histograms._add_row(sums, bins, 0, len(bins), simd.load(cells, 0, 8), 8)

    sums = np.zeros(8 * state.GROUP * state.BIN_STRIDE, np.float32)
    assert ("fadd", "4s") in instructions(add_row, sums, np.zeros(state.GROUP, np.uint8), np.ones(8, np.float32))
    forest, bins = forest_and_bins(1, 20)
    own, out = Evaluator(forest, np.arange(20)), np.zeros((256, 1), np.float32)
    [part], z = own._whole, np.zeros(9 * 256, np.float32)
    space = np.zeros(evaluator.RUN * evaluator.BLOCK, np.uint8), z, out.copy()
    batch = (bins, 0, part.trees, part.inputs, own.splits, part.leaves, space, out)
    assert instructions(evaluator.sum_trees.py_func, *batch) >= {("cmgt", "16b"), ("urhadd", "16b"), ("fadd", "4s")}
    row = (bins, part.trees, part.inputs, part.paged_splits, part.leaves, (0,), part.last_leaves.copy(), z, out[:1])
    assert ("tbl", "16b") in instructions(evaluator.sum_row.py_func, *row)

"""The kernels that carry out each of the grower's steps, and the grids that they are launched on."""

import math
from collections.abc import Iterator
from typing import Any

from ordboost.boosting.grower import Step
from ordboost.cuda import derivatives, histograms, leaves, sampling, splits
from ordboost.cuda.jit import Launch, for_each
from ordboost.cuda.state import TRAINING_SEGMENTS, Growth
from ordboost.kernels.state import BLOCK, MODELS, SOFTMAX
from ordboost.kernels.steps import ADVANCE, CHOOSE, FILL, FINISH, ROUTE, SAMPLE, SCORE, SLOPE, SOLVE, SUM, TOTAL

_WIDE = 1024  # threads of a block that sums in shared memory: the more that share the sums, the fewer are flushed
_WIDE_BLOCKS = 264  # two for each processor of a large card
_MOST_BLOCKS = 4096  # of others. Threads then loop, and work out what is the same for all rows less often


def _looping(kernel: Any, size: int, across: tuple[int, ...] = (), *arguments: int, is_wide: bool = False) -> Launch:
    threads, most = (_WIDE, _WIDE_BLOCKS) if is_wide else (BLOCK, _MOST_BLOCKS)
    return Launch(kernel, (max(1, min(-(-size // threads), most // math.prod(across))), *across), threads, arguments)


def opening(growth: Growth) -> Launch:
    n_planes, n_groups, size = growth.search.histograms.shape
    return _looping(sampling.open_tree, size, (n_groups, n_planes))


def after_new_scores(growth: Growth) -> Iterator[Launch]:
    if growth.rows.loss == SOFTMAX:
        yield for_each(derivatives.normalise, growth.rows.log_totals.size)


def launches(growth: Growth, step: Step, is_constrained: bool) -> Iterator[Launch]:
    (kind, level), rows, search = step, growth.rows, growth.search
    n_rows, outputs, n_lanes = len(rows.leaves), (rows.n_outputs,), len(growth.leaves.values)
    places, (n_planes, n_groups, _) = len(growth.sample.rows) // TRAINING_SEGMENTS, search.histograms.shape
    _, n_columns, cell, n_edges = search.running.shape
    if kind == SAMPLE:
        yield Launch(sampling.draw_sample, (len(growth.sample.blocks),), BLOCK)
        yield _looping(sampling.gather_bins, places, (n_groups, TRAINING_SEGMENTS))
    elif kind == ROUTE:
        yield _looping(histograms.route, places, (TRAINING_SEGMENTS,), level)
    elif kind == FILL:
        yield _looping(histograms.fill, places, (n_groups, n_planes), level, is_wide=True)
        yield for_each(histograms.accumulate, cell * (n_edges - 1), (max(1, 1 << level >> 1), n_columns), level)
    elif kind == SCORE:
        yield Launch(splits.score, search.scores.shape[::-1], splits.WARP, (level,))
    elif kind == CHOOSE:
        yield Launch(splits.choose, (1,), min(n_columns, BLOCK), (level,))
    elif kind == SLOPE:
        yield Launch(splits.slope, (1,), 1)
    elif kind == SUM:
        if level == 0:
            yield _looping(leaves.find_leaves, n_rows)
        yield _looping(leaves.sum_leaves, n_rows, outputs, level, is_wide=True)
    elif kind == TOTAL:
        yield for_each(leaves.total_leaves, growth.totals.shape[1], outputs)
    elif kind == SOLVE:
        yield for_each(leaves.solve, n_lanes, (), level)
    elif kind == FINISH:
        if is_constrained:
            yield Launch(leaves.constrain, (1,), 1)
        yield for_each(leaves.record, n_lanes)
    elif kind == ADVANCE:  # there are no stripes to merge
        yield _looping(leaves.advance, n_rows * MODELS, outputs)
        yield from after_new_scores(growth)

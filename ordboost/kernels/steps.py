"""Carry out a schedule of steps, on any number of threads.

A step is a fixed set of tasks that write to separate places. Threads draw a step's tasks once all earlier steps are
done, so the result does not depend on how many take part, or when. A thread that waits holds no task, and so holds
nobody up if it loses its core.
"""

import numpy as np

from ordboost.kernels.atomics import increment, read, yield_core
from ordboost.kernels.histograms import (
    fill_child,
    fill_root,
    merge_stripes,
    route,
    slot_tasks_at,
    stripes_at,
    sum_candidates,
)
from ordboost.kernels.jit import inlined, kernel
from ordboost.kernels.leaf_values import enforce_monotony, newton_step, record_tree, search_line
from ordboost.kernels.leaves import advance, find_leaves, sum_leaves, total_leaves
from ordboost.kernels.sampling import draw_sample
from ordboost.kernels.splits import choose_slope, choose_split, clear, score_group
from ordboost.kernels.state import GROUP, Growth, Rows, Sample, Scratch, Search, Thinned, Trees

SAMPLE, ROUTE, FILL, MERGE, SCORE, CHOOSE, SLOPE, SUM, TOTAL, SOLVE, FINISH, ADVANCE = range(12)
TRIALS = 6  # of a line search
DONE, STOP, DRAWN = 0, 16, 32  # places of counters, a cache line apart. From the last on, each step has one
_SPINS = 2000  # a few microseconds, in which most steps end


@inlined
def _fill(
    rows: Rows,
    sample: Sample,
    thinned: Thinned,
    search: Search,
    trees: Trees,
    scratch: Scratch,
    tree: int,
    level: int,
    task: int,
) -> None:
    """The sums of one group of columns, in one stripe of the rows, for some of the level's new slots."""
    n_stripes, stride, parents = stripes_at(level, len(search.sums)), slot_tasks_at(level), (1 << level) >> 1
    group, stripe, first_slot = task // stride // n_stripes, task // stride % n_stripes, parents + task % stride
    chunks = (len(sample.sizes) * stripe // n_stripes, len(sample.sizes) * (stripe + 1) // n_stripes)
    columns, phase = trees.columns[tree, group * GROUP : (group + 1) * GROUP], trees.phases[tree]
    start, stop = trees.entries[tree, group] * len(sample.lanes), trees.entries[tree, group + 1] * len(sample.lanes)
    for slot in range(first_slot, 1 << level, stride):
        if level == 0:
            fill_root(rows, sample, thinned, scratch, chunks, group, columns, phase)
        if level == 0 or fill_child(sample, scratch, chunks, group, len(columns), slot):
            sum_candidates(thinned, scratch, columns, phase, sample.lanes, search.sums[stripe, slot, start:stop])
        else:
            is_added_up = n_stripes > 1 or search.is_partial
            clear(search.sums[stripe, slot, start : stop if is_added_up else start + len(sample.lanes)])


@inlined
def _wait(counters: np.ndarray, until: int) -> None:
    spins = 0
    while read(counters, DONE) < until and not read(counters, STOP):
        spins += 1
        if spins > _SPINS:
            yield_core()


@kernel
def perform(growth: Growth, scratch: Scratch, schedule: np.ndarray, counters: np.ndarray, until: int) -> None:
    """Work until so many tasks are done. A row of `schedule` is (step, tree, level, first task, end task)."""
    rows, sample, candidates, thinned, search, leaves, trees = growth
    cell, line = len(sample.lanes), 0
    while read(counters, DONE) < until and not read(counters, STOP):
        while read(counters, DONE) >= schedule[line, 4] and line + 1 < len(schedule):
            line += 1
        step, tree, level, first_task, end_task = schedule[line]
        task = increment(counters, DRAWN + line)
        if task >= end_task - first_task:
            _wait(counters, end_task)
            continue
        depth, slope_column = trees.depths[tree], trees.slope_columns[tree]

        if step == SAMPLE:
            draw_sample(rows, sample, scratch, task, np.int64(trees.seeds[tree]), trees.directions[tree])
        elif step <= CHOOSE and depth < level:
            pass  # the tree ended early
        elif step == ROUTE:
            _, _, position, offered = trees.splits[tree, level - 1]
            split = (position, np.int64(thinned.low[offered]), np.int64(thinned.high[offered]))
            route(sample, scratch, task, level, split, search.inside_is_smaller)
        elif step == FILL:
            _fill(rows, sample, thinned, search, trees, scratch, tree, level, task)
        elif step == MERGE:
            merge_stripes(search.sums, trees.entries[tree], cell, level, task)
        elif step == SCORE:
            score_group(candidates, thinned, search, trees, scratch, tree, level, task, sample.lanes)
        elif step == CHOOSE:
            choose_split(thinned, search, trees, tree, level, cell)
        elif step == SLOPE:
            choose_slope(candidates, trees, tree)
        elif step == SUM:
            if level == 0:
                find_leaves(rows, candidates, trees, task, tree)
            sum_leaves(rows, candidates, leaves, scratch, task, slope_column, level > 0)
        elif step == TOTAL:
            total_leaves(rows, leaves, task, slope_column >= 0)
        elif step == SOLVE:
            if level == 0:
                newton_step(leaves, rows.width << depth, candidates.n_bins[slope_column] if slope_column >= 0 else 0)
            if leaves.brackets.size:
                search_line(leaves, rows.width << depth, slope_column >= 0, level, level == TRIALS)
        elif step == FINISH:
            if search.constrained:
                enforce_monotony(candidates, leaves, trees.splits[tree, :depth], rows.width)
            record_tree(leaves, trees, tree, rows.width)
        else:
            advance(rows, candidates, leaves, scratch, task, slope_column)
        increment(counters, DONE)

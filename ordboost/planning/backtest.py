"""A fit for later rows grows its trees twice: without the latest rows, to find its length and score, then with them."""

import itertools
from dataclasses import replace

from ordboost.boosting.backend import Backend, WorkerLost
from ordboost.boosting.loop import Control, Run, boost
from ordboost.boosting.plan import FitPlan, Stopping, Validation
from ordboost.planning.layout import random_blocks

_REFIT_FOLDS = 20  # they only have to show a steep fall, so they are small


def backtest_of(plan: FitPlan) -> FitPlan:
    """One member of each view: more would hardly change the length or the score."""
    views = [list(alike) for _, alike in itertools.groupby(plan.members, lambda member: member.view)]
    return replace(plan, members=tuple(replace(view[0], weight=view[0].weight * len(view)) for view in views))


def refitted(plan: FitPlan, backtest: Run, backend: Backend, control: Control) -> Run:
    """As many trees on all rows, so that the latest also choose splits. If that is cut short, the backtest stands."""
    if backtest.stopped_by or (backtest.out_of_time and not backtest.n_trees):
        return backtest
    if control.metric is not None or plan.stopping.every_tree:  # the user has said where to stop
        plan = replace(plan, validation=Validation("nothing"), stopping=Stopping(backtest.trees_kept))
    else:  # what is new in the latest rows may take more trees than the backtest could know
        plan = replace(
            plan,
            members=tuple(replace(member, fold=index) for index, member in enumerate(plan.members)),
            validation=Validation(random_blocks(backend.dataset), max(_REFIT_FOLDS, len(plan.members))),
            stopping=Stopping(plan.stopping.max_trees, enough_trees=backtest.trees_kept),
        )
    try:
        run = boost(plan, backend, Control(control.n_threads, control.deadline))
    except (KeyboardInterrupt, WorkerLost) as interruption:
        backtest.stopped_by = interruption
        return backtest
    backtest.stopped_by = run.stopped_by
    if (run.stopped_by or run.out_of_time) and run.n_trees < backtest.trees_kept:
        return backtest
    backtest.shuffled = None if run.last_scores is None else (run.scored, run.last_scores)
    return run

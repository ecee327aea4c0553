"""The sequence of a fit, wherever its rows are: plan, boost, assemble."""

from dataclasses import dataclass, replace

from ordboost.boosting.assembly import assemble
from ordboost.boosting.backend import Backend, WorkerLost
from ordboost.boosting.loop import Control, Run, boost
from ordboost.boosting.plan import Stopping
from ordboost.dataset import Dataset
from ordboost.model.model import Model
from ordboost.planning.backtest import backtest_of, refitted
from ordboost.planning.budget import Budget, share_of
from ordboost.planning.planner import plan_fit
from ordboost.planning.request import FitRequest

_BACKTEST_SHARE = 0.4  # of the time that is left: the refit has more rows and more members


@dataclass(frozen=True)
class Fit:
    model: Model
    run: Run  # that was watched and scored
    dataset: Dataset  # whose rows the run's numbers refer to
    n_members: int


def fit_model(backend: Backend, request: FitRequest, control: Control, pilot_may_stand_in: bool = True) -> Fit:
    """Ctrl-C ends up in `Run.stopped_by`, unless it comes before there is any model to keep."""
    budget = Budget(request, control, backend.n_local_rows)
    try:
        plan = plan_fit(backend.dataset, request, budget)
        if plan.validation.refits:
            run = boost(backtest_of(plan), backend, share_of(budget.control, _BACKTEST_SHARE))
            saved = refitted(plan, run, backend, budget.control)
        else:
            saved = run = boost(plan, backend, budget.control)
            if backend.dataset.found_groups and plan.validation.hold_out == "groups":
                _score_shuffled(run, backend, budget.control)
        dataset = backend.dataset
        if pilot_may_stand_in and budget.pilot and saved is run and budget.prefers_pilot(run):
            run, dataset = budget.pilot.stand_in(run.stopped_by)
    except KeyboardInterrupt as interruption:
        if not (pilot_may_stand_in and budget.pilot and budget.pilot_run):
            raise
        run, dataset = budget.pilot.stand_in(interruption)
    saved = run if run.is_stand_in else saved
    try:
        model = assemble(saved)
    except KeyboardInterrupt as interruption:  # too close to the end to lose the trees
        run.stopped_by, model = interruption, assemble(saved)
    return Fit(model, run, dataset, len(model.members))


def _score_shuffled(run: Run, backend: Backend, control: Control) -> None:
    """Grow one member again on a random fold. The user did not ask for groups, and so is shown what they changed."""
    if run.stopped_by or run.out_of_time:
        return
    member, validation = replace(run.plan.members[0], order_by="rows"), replace(run.plan.validation, hold_out="rows")
    plan = replace(run.plan, members=(member,), validation=validation, stopping=Stopping(run.trees_kept))
    try:
        twin = boost(plan, backend, Control(control.n_threads, control.deadline))
    except (KeyboardInterrupt, WorkerLost) as interruption:
        run.stopped_by = interruption
        return
    run.stopped_by = twin.stopped_by
    if twin.n_trees == run.trees_kept and twin.last_scores is not None:
        run.shuffled = twin.judged, twin.last_scores

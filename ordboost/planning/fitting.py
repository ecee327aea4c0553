"""The sequence of a fit, wherever its rows are: plan, boost, assemble."""

from dataclasses import dataclass

from ordboost.boosting.assembly import assemble
from ordboost.boosting.backend import Backend
from ordboost.boosting.loop import Control, Run, boost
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
    return Fit(model, run, dataset, len(saved.plan.members))

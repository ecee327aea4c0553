"""The sequence of a fit, wherever its rows are: plan, boost, assemble."""

from dataclasses import dataclass

from ordboost.boosting.assembly import assemble
from ordboost.boosting.backend import Backend
from ordboost.boosting.loop import Control, Run, boost
from ordboost.dataset import Dataset
from ordboost.model.model import Model
from ordboost.planning.budget import Budget
from ordboost.planning.planner import plan_fit
from ordboost.planning.request import FitRequest


@dataclass(frozen=True)
class Fit:
    model: Model
    run: Run
    dataset: Dataset  # whose rows the run's numbers refer to


def fit_model(backend: Backend, request: FitRequest, control: Control, pilot_may_stand_in: bool = True) -> Fit:
    """Ctrl-C ends up in `Run.stopped_by`, unless it comes before there is any model to keep."""
    budget = Budget(request, control, backend.n_local_rows)
    try:
        run, dataset = boost(plan_fit(backend.dataset, request, budget), backend, budget.control), backend.dataset
        if pilot_may_stand_in and budget.pilot and budget.prefers_pilot(run):
            run, dataset = budget.pilot.stand_in(run.stopped_by)
    except KeyboardInterrupt as interruption:
        if not (pilot_may_stand_in and budget.pilot and budget.pilot_run):
            raise
        run, dataset = budget.pilot.stand_in(interruption)
    try:
        return Fit(assemble(run), run, dataset)
    except KeyboardInterrupt as interruption:  # too close to the end to lose the trees
        run.stopped_by = interruption
        return Fit(assemble(run), run, dataset)

"""From a dataset and a request to a plan."""

from dataclasses import replace

import numpy as np

from ordboost.boosting.loop import Control
from ordboost.boosting.objective import Objective
from ordboost.boosting.plan import FitPlan, Validation
from ordboost.dataset import Dataset
from ordboost.planning import automatic
from ordboost.planning.budget import Budget
from ordboost.planning.layout import laid_out, validation_for
from ordboost.planning.offers import Offers
from ordboost.planning.projections import most_statistic_targets
from ordboost.planning.request import FitRequest
from ordboost.planning.search import choose_views
from ordboost.planning.wild import find_winsor


def plan_fit(dataset: Dataset, request: FitRequest, budget: Budget | None = None) -> FitPlan:
    budget, rng = budget or Budget(request, Control(), dataset.n_learning), np.random.default_rng(request.random_state)
    winsor, most = find_winsor(dataset, request.loss), most_statistic_targets(dataset.table.schema)
    objective = Objective.of(request.loss, dataset.learning, winsor=winsor, most_statistics=most)
    offers = Offers(dataset, objective).without_single_cycles()
    offers, views, pilot = choose_views(offers, request, budget.pilot_control(), rng, budget.watch)
    pilot_rows = budget.pilot.offers.dataset.n_learning if budget.pilot else 0
    validation = validation_for(dataset, dataset.n_all_rows) if request.stops_early else Validation("nothing")
    validation = Validation("eval_set") if dataset.has_eval_set else validation
    ensemble = budget.affordable(
        automatic.final_ensemble(request, dataset.n_all_rows, views, pilot, pilot_rows, validation.n_judging or 1)
    )
    if dataset.has_eval_set:
        ensemble = replace(ensemble, stopping=replace(ensemble.stopping, every_tree=True))
    if validation.n_judging and budget.control.deadline < np.inf:  # no time goes on members that would only be scored
        validation = replace(validation, n_judging=min(validation.n_judging, ensemble.n_members))
    return laid_out(offers, views, ensemble, validation, int(rng.integers(1 << 30)))

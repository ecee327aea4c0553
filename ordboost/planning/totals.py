"""Make a model's predictions add up to the training total.

Under a log link a loss balances errors relative to the prediction, and members are averaged before the link. Both
leave the total short, and a price list that collects 95% of the claims is wrong however well it ranks.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ordboost.boosting.objective import Objective
from ordboost.dataset import Dataset, Targets
from ordboost.frames import Source
from ordboost.model.model import Model
from ordboost.planning.fitting import Fit

TotalsOf = Callable[[Model, Objective], np.ndarray]


def totals(model: Model, objective: Objective, source: Source, targets: Targets, n_threads: int) -> np.ndarray:
    """The weighted sums of the targets and of their predictions, (2, outputs). The model has no offsets yet."""
    observed = objective.tamed(targets).values
    predicted = model.respond(model.raw_scores(source, n_threads) + targets.offset)
    weights = np.ones((len(targets), 1)) if targets.weights is None else targets.weights[:, None]
    return np.array([(own * weights).sum(axis=0, where=~np.isnan(observed)) for own in (observed, predicted)])


def local_totals(dataset: Dataset, n_threads: int) -> TotalsOf:
    return lambda model, objective: totals(model, objective, dataset.table.sources[0], dataset.learning, n_threads)


def balanced(fit: Fit, totals_of: TotalsOf) -> Fit:
    """Move the bias, and the held-out scores with it. After Ctrl-C the model stays as it is."""
    run = fit.run
    if not run.plan.objective.loss.keeps_total or run.stopped_by is not None:
        return fit
    try:
        observed, predicted = totals_of(fit.model, run.plan.objective)
    except KeyboardInterrupt as interruption:
        run.stopped_by = interruption
        return fit
    with np.errstate(all="ignore"):
        shift = np.nan_to_num(np.log(observed / predicted), posinf=0, neginf=0)
    best, last = (None if own is None else own + shift for own in (run.best_scores, run.last_scores))
    model = replace(fit.model, bias=fit.model.bias + shift)
    return replace(fit, model=model, run=replace(run, best_scores=best, last_scores=last))

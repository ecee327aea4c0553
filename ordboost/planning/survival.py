"""The scale of a survival model's noise. Too wide a scale pushes censored rows' times up, so it is found first."""

from dataclasses import replace

import numpy as np

from ordboost.boosting.local import LocalBackend
from ordboost.boosting.loop import Control
from ordboost.boosting.losses.survival import AcceleratedFailureTime, fit_noise
from ordboost.dataset import Dataset
from ordboost.planning.fitting import fit_model
from ordboost.planning.request import FitRequest

_MOST_ROWS = 30_000  # twice what a fast pilot takes
_FEWEST_EVENTS = 20  # held out: fewer give the scale to no better than a fifth
_MOST_FITS = 4
_SETTLED = 0.85  # a scale that shrinks less than this would hardly change the next fit


def with_noise_scale(request: FitRequest, dataset: Dataset, control: Control) -> FitRequest:
    """Alternate between a quick fit and the scale that is likeliest on its held-out rows."""
    if not isinstance(loss := request.loss, AcceleratedFailureTime) or loss.has_own_scale:
        return request
    rng = np.random.default_rng(request.random_state)
    rows = np.sort(rng.choice(dataset.n_learning, min(dataset.n_learning, _MOST_ROWS), replace=False))
    sample = replace(dataset.take(rows), n_all_rows=len(rows), has_eval_set=False, is_distributed=False)
    for _ in range(_MOST_FITS):
        quick = FitRequest(loss, effort="fast", random_state=request.random_state)
        run = fit_model(LocalBackend(sample, control.n_threads), quick, control).run
        if run.stopped_by is not None:
            raise run.stopped_by
        if run.best_scores is None or (run.scored.values > 0).sum() < _FEWEST_EVENTS:
            break
        before, loss = loss, AcceleratedFailureTime(loss.overall, fit_noise(run.scored, run.best_scores)[1])
        if loss.scale > _SETTLED * before.scale or run.out_of_time:
            break
    return replace(request, loss=loss)

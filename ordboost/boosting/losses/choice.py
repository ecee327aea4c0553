"""From the estimators' parameters to a loss."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ordboost.boosting.losses.base import Loss
from ordboost.boosting.losses.classification import Logistic, Softmax
from ordboost.boosting.losses.custom import CustomLoss
from ordboost.boosting.losses.ranking import LambdaMart
from ordboost.boosting.losses.regression import AbsoluteError, Huber, Quantile, SquaredError, Tweedie
from ordboost.boosting.losses.survival import AcceleratedFailureTime, fit_noise
from ordboost.dataset import Dataset, Rows, Targets


def choose_loss(task: str, params: Mapping[str, Any], data: Dataset | Rows) -> Loss:
    """The loss that `params` ask for, having checked that it can learn from `data`."""
    learning = data.learning if isinstance(data, Dataset) else data.targets
    n_targets = len(data.target_names)
    loss: Loss
    if task == "ranking":
        loss = LambdaMart()
    elif data.classes is None:
        loss = _regression_loss(params, learning, data.target_names)
    elif n_targets > 1 or len(data.classes) <= 2:
        loss = Logistic(n_targets)
    elif learning.offsets is None:
        loss = Softmax(len(data.classes))
    else:
        raise ValueError("offset_column needs two classes: adding one number to every class changes nothing.")
    loss.check(data.targets, data.target_names)
    return CustomLoss(params["loss"], loss, learning) if callable(params["loss"]) else loss


def _regression_loss(params: Mapping[str, Any], learning: Targets, names: list[str]) -> Loss:
    name = params["loss"]
    if name == "absolute_error":
        return AbsoluteError(len(names))
    if name == "huber":
        return Huber(float(params["huber_delta"] or _robust_deviation(learning)), len(names))
    if name == "quantile":
        levels = 0.5 if params["quantiles"] is None else params["quantiles"]
        return Quantile(tuple(np.atleast_1d(levels).tolist()), len(names))
    if name == "aft":
        if not (learning.values > 0).any():
            raise ValueError(f"The event column {params['event_column']!r} is 0 in every row: no time is known.")
        return AcceleratedFailureTime(fit_noise(learning, learning.offset), params["aft_scale"])
    if name not in ("poisson", "gamma", "tweedie"):
        return SquaredError(len(names))
    if empty := [own for own, values in zip(names, learning.values.T, strict=True) if not np.nansum(np.abs(values))]:
        raise ValueError(f"The loss {name!r} needs a positive value in the target {empty[0]!r}, which is all zero.")
    return Tweedie({"poisson": 1.0, "gamma": 2.0}.get(name) or float(params["tweedie_power"] or 1.5), len(names))


def _robust_deviation(learning: Targets) -> float:
    """The median absolute deviation, scaled to equal the standard deviation of a normal target."""
    values = learning.values - learning.offset
    deviations = np.abs(values - np.nanmedian(values, axis=0))
    return float(1.4826 * np.nanmedian(deviations) or np.nanmean(deviations) or 1.0)

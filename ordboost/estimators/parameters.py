"""The values that each parameter may take, and their form in a model file."""

import math
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from itertools import pairwise
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from ordboost.limits import MAX_DEPTH

_COLLECTIONS = list | tuple | set | frozenset | np.ndarray | pd.Index


@dataclass(frozen=True)
class Allowed:
    words: str
    accepts: Callable[[Any], bool]

    def __or__(self, other: Allowed) -> Allowed:
        return Allowed(f"{self.words} or {other.words}", lambda value: self.accepts(value) or other.accepts(value))


def one_of(*names: str) -> Allowed:
    return Allowed(", ".join(map(repr, names)), lambda value: isinstance(value, str) and value in names)


def whole(low: int, high: int) -> Allowed:
    return Allowed(
        f"a whole number from {low:,} to {high:,}",
        lambda value: isinstance(value, Integral) and not isinstance(value, bool) and low <= int(value) <= high,
    )


def number(low: float, high: float, ends: str = "[]") -> Allowed:
    def accepts(value: Any) -> bool:
        if not isinstance(value, Real) or isinstance(value, bool):
            return False
        return low < value < high or (value == low and ends[0] == "[") or (value == high and ends[1] == "]")  # type: ignore[operator]

    return Allowed(f"a number in {ends[0]}{low:g}, {high:g}{ends[1]}", accepts)


def _is_list(value: Any, of: Allowed) -> bool:
    is_sequence = isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim == 1)
    return is_sequence and len(value) > 0 and all(map(of.accepts, value))


def _is_collection(value: Any, of: Allowed) -> bool:
    """Of any length, and in any order."""
    return isinstance(value, _COLLECTIONS) and getattr(value, "ndim", 1) > 0 and all(map(of.accepts, value))


def _is_mapping(value: Any, to: Allowed) -> bool:
    return isinstance(value, Mapping) and all(map(to.accepts, value.values()))


NONE = Allowed("None", lambda value: value is None)
FLAG = Allowed("True, False", lambda value: isinstance(value, bool | np.bool_))
FUNCTION = Allowed("a function", callable)
_TEXT = Allowed("a name", lambda value: isinstance(value, str))
_COLUMN = Allowed("a column's name", lambda value: isinstance(value, Hashable) and not isinstance(value, bool))
_LEVEL, _SIGN, _PENALTY = number(0, 1, "()"), whole(-1, 1), number(0, 1e30)
_LEVELS = Allowed(
    "a rising list of up to 99 such numbers",
    lambda value: _is_list(value, _LEVEL) and len(value) < 100 and all(a < b for a, b in pairwise(value)),
)
_SIGNS = Allowed(
    "a dict from columns to -1, 0 or 1, a list of those with one for each column",
    lambda value: _is_mapping(value, _SIGN) or _is_list(value, _SIGN),
)
_COLUMNS = Allowed("a list of columns", lambda value: _is_collection(value, _COLUMN))
_COLUMN_LISTS = Allowed("a list of lists of columns", lambda value: _is_collection(value, _COLUMNS))
_METRICS = Allowed("a list of those", lambda value: _is_list(value, _TEXT | FUNCTION))
_KINDS = Allowed("a dict from columns to kinds", lambda value: _is_mapping(value, _TEXT))
_CLASS_WEIGHTS = Allowed("a dict from classes to weights", lambda value: _is_mapping(value, _PENALTY))
_GENERATOR = Allowed("a RandomState", lambda value: isinstance(value, np.random.RandomState))

ALLOWED = {
    "effort": one_of("fast", "balanced", "best"),
    "boosting": one_of("ordered", "plain"),
    "n_estimators": whole(1, 1_000_000) | NONE,
    "learning_rate": number(0, 1, "(]") | NONE,
    "max_depth": whole(1, MAX_DEPTH) | NONE,
    "n_members": whole(1, 64) | NONE,
    "linear_leaves": FLAG | NONE,
    "warm_start": FLAG,
    "reg_lambda": _PENALTY | NONE,
    "reg_alpha": _PENALTY,
    "min_split_gain": _PENALTY,
    "subsample": number(0, 1, "(]") | NONE,
    "colsample": number(0, 1, "(]") | NONE,
    "max_bins": whole(2, 255) | NONE,
    "monotone_constraints": _SIGNS | NONE,
    "interaction_constraints": _COLUMN_LISTS | NONE,
    "quantiles": _LEVEL | _LEVELS | NONE,
    "huber_delta": number(0, math.inf, "()") | NONE,
    "tweedie_power": number(1, 2) | NONE,
    "aft_scale": number(1e-3, 100) | NONE,
    "intervals": FLAG,
    "eval_metric": _TEXT | FUNCTION | _METRICS | NONE,
    "early_stopping_rounds": whole(1, 1_000_000) | NONE,
    "class_weight": one_of("balanced") | _CLASS_WEIGHTS | NONE,
    "column_types": _KINDS | NONE,
    "time_column": _COLUMN | NONE,
    "group_column": _COLUMN | NONE,
    "offset_column": _COLUMN | NONE,
    "exposure_column": _COLUMN | NONE,
    "event_column": _COLUMN | NONE,
    "time_limit": number(0, math.inf, "()") | NONE,
    "device": one_of("cpu", "cuda"),
    "n_jobs": whole(1, 65_536) | whole(-65_536, -1) | NONE,
    "random_state": whole(0, 2**63 - 1) | _GENERATOR | NONE,
    "verbose": FLAG | whole(0, 100),
}
_LOG_LINKS = ("poisson", "gamma", "tweedie")
_LOSSES = {
    "classification": one_of("log_loss") | FUNCTION,
    "regression": one_of("squared_error", "absolute_error", "huber", "quantile", *_LOG_LINKS, "aft") | FUNCTION,
    "ranking": one_of("lambdamart"),
}
_ONLY_WITH_LOSS = {
    "quantiles": ("quantile",),
    "huber_delta": ("huber",),
    "tweedie_power": ("tweedie",),
    "exposure_column": _LOG_LINKS,
    "event_column": ("aft",),
    "aft_scale": ("aft",),
}


def check_parameters(params: Mapping[str, Any], task: str) -> None:
    for name, allowed in (ALLOWED | {"loss": _LOSSES[task]}).items():
        if name in params and not allowed.accepts(params[name]):
            raise ValueError(f"{name} must be {allowed.words}; got {params[name]!r}.")
    for name, losses in _ONLY_WITH_LOSS.items():
        if params.get(name) is not None and params["loss"] not in losses:
            choices = " or ".join(map(repr, losses))
            raise ValueError(f"{name} has no meaning for the loss {params['loss']!r}. Set loss={choices}.")
    if params["loss"] == "aft" and params["event_column"] is None:
        raise ValueError("The loss 'aft' needs event_column: 1 where the event came, and 0 where the time is censored.")
    if params["loss"] == "aft" and params["intervals"]:
        raise ValueError("intervals=True cannot measure the error of a censored time. Use the survival curves.")
    if params["device"] == "cuda" and (callable(params["loss"]) or task == "ranking"):
        cause = "a ranking loss" if task == "ranking" else "a loss that is a function"
        raise ValueError(f"device='cuda' cannot train {cause}: its derivatives are taken on the CPU. Set device='cpu'.")


def to_plain(value: Any) -> Any:
    """A value as JSON can hold it. Of a function only its name is kept, which a later fit refuses."""
    if isinstance(value, np.generic | np.ndarray | pd.Index):
        value = value.tolist()
    if isinstance(value, set | frozenset):
        value = sorted(value, key=str)
    if isinstance(value, Mapping):
        if all(isinstance(key, str) for key in value):
            return {str(key): to_plain(own) for key, own in value.items()}
        return {"pairs": to_plain(list(map(list, value.items())))}
    if isinstance(value, tuple):  # which may be a column's label
        return {"tuple": to_plain(list(value))}
    if isinstance(value, list):
        return [to_plain(own) for own in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, np.random.RandomState):
        return None
    return f"<function {getattr(value, '__name__', type(value).__name__)}>" if callable(value) else str(value)


def from_plain(value: Any) -> Any:
    if isinstance(value, dict) and len(value) == 1:
        [(form, items)] = value.items()
        if form in ("pairs", "tuple") and isinstance(items, list):
            return (dict if form == "pairs" else tuple)(map(from_plain, items))
    return list(map(from_plain, value)) if isinstance(value, list) else value

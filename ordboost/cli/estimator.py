"""From the options to an estimator."""

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from ordboost import estimators
from ordboost.cli.parameters import LOSSES, TASKS
from ordboost.cli.task import detect_task
from ordboost.cli.text import listed
from ordboost.frames import Source, check_not_empty, read_labels

_REGRESSION_ONLY = {
    "intervals",
    "quantiles",
    "huber_delta",
    "tweedie_power",
    "exposure_column",
    "event_column",
    "aft_scale",
}


def build_estimator(
    source: Source, targets: Sequence[str], task: str | None, options: Mapping[str, Any], earlier: Path | None = None
) -> Any:
    """Return a new estimator, or one that continues the model saved at `earlier`."""
    for target in targets:
        source.column(target)  # a misspelt name is the likeliest mistake
    check_not_empty(source.n_rows, len(source.names) - len(set(targets)))
    params = {name: value for name, value in options.items() if value is not None}
    params.setdefault("verbose", sys.stderr.isatty())
    if earlier is None:
        estimator = getattr(estimators, TASKS[task or _implied_task(params) or detect_task(source, targets)])()
    else:
        estimator = estimators.load(earlier).set_params(warm_start=True)
        if task not in (None, estimator.task):
            raise ValueError(f"{earlier} is a {estimator.task} model, so it cannot continue as {task}.")
    if foreign := [name for name in params if name not in estimator.get_params()]:
        raise ValueError(f"--{foreign[0].replace('_', '-')} has no meaning in {estimator.task}.")
    if isinstance(params.get("class_weight"), dict):
        params["class_weight"] = _by_label(params["class_weight"], source, targets[0])
    return estimator.set_params(**params)


def target_of(targets: Sequence[str]) -> str | list[str]:
    """The `y` of `fit`."""
    names = list(dict.fromkeys(targets))
    return names[0] if len(names) == 1 else names


def _implied_task(params: Mapping[str, Any]) -> str | None:
    if "loss" in params:
        return LOSSES[params["loss"]]
    return "regression" if _REGRESSION_ONLY & params.keys() else None


def _by_label(weights: Mapping[str, float], source: Source, target: str) -> dict[Any, float]:
    """Give the labels, which were typed as text, the type that they have in the data."""
    classes = read_labels(source.column(target), target)[0].tolist()
    spelt = {text: label for label in classes for text in (str(label).lower(), str(label).removesuffix(".0"))}
    spelt |= {str(label): label for label in classes}
    if unknown := [text for text in weights if text not in spelt]:
        raise click.UsageError(f"--class-weight names {unknown[0]!r}, but the classes are {listed(classes)}.")
    return {spelt[text]: weight for text, weight in weights.items()}

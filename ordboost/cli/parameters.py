"""The estimators' parameters as options. The estimators check the values, and hold the defaults."""

import csv
from collections.abc import Callable
from typing import Any

import click

from ordboost.cli import arguments

TASKS = {"classification": "OrdBoostClassifier", "regression": "OrdBoostRegressor", "ranking": "OrdBoostRanker"}
LOSSES = {
    "log_loss": "classification",
    **dict.fromkeys(
        ("squared_error", "absolute_error", "huber", "quantile", "poisson", "gamma", "tweedie", "aft"), "regression"
    ),
    "lambdamart": "ranking",
}


def _option(name: str, kind: Any, description: str, **details: Any) -> arguments.Decorator:
    if isinstance(kind, str):
        return click.option(name, metavar=kind, help=description, **details)
    return click.option(name, type=kind, help=description, **details)


def _pairs(convert: Callable[[str], Any]) -> Callable[..., Any]:
    def parse(ctx: click.Context, param: click.Option, given: tuple[str, ...]) -> Any:
        if param.name == "class_weight" and given == ("balanced",):
            return "balanced"
        pairs: dict[str, Any] = {}
        for pair in given:
            try:
                key, value = pair.rsplit("=", 1)
                converted = convert(value)
            except ValueError:
                raise click.BadParameter(f"{pair!r} is not of the form {param.metavar}.") from None
            if pairs.setdefault(key, converted) != converted:
                raise click.BadParameter(f"{key!r} is given twice, with different values.")
        return pairs or None

    return parse


def _list(ctx: click.Context, param: click.Parameter, given: tuple[str, ...]) -> list[str] | None:
    return list(given) or None


def _column_lists(ctx: click.Context, param: click.Parameter, given: tuple[str, ...]) -> list[list[str]] | None:
    """Each is a line of CSV, so a name with a comma goes in quotes. A column called none would act alone anyway."""
    return [next(csv.reader([own])) for own in given if own != "none"] if given else None


target = arguments.together(
    click.option(
        "-t", "--target", "targets", multiple=True, required=True, metavar="COLUMN", help="What to predict. Repeatable."
    ),
    _option("--task", click.Choice(list(TASKS)), "By default, told from the target."),
)

# Each arrives as a keyword argument with the parameter's name, and as None if it was not given.
options = arguments.together(
    _option("--effort", click.Choice(["fast", "balanced", "best"]), "Trade time for accuracy.  [default: balanced]"),
    _option("--time-limit", float, "Seconds that a fit may take."),
    click.option(
        "--column-type",
        "column_types",
        multiple=True,
        callback=_pairs(str),
        metavar="COLUMN=KIND",
        help="Read a column as numeric, categorical, text, datetime, duration or boolean, or ignore it. Repeatable.",
    ),
    _option("--time-column", "COLUMN", "Fit for later rows, and score on the latest."),
    _option("--group-column", "COLUMN", "Keep rows with the same value together. In ranking, the query."),
    _option("--offset-column", "COLUMN", "Add this to the raw score."),
    _option("--exposure-column", "COLUMN", "Multiply the prediction by this. For --loss poisson, tweedie or gamma."),
    _option("--event-column", "COLUMN", "For --loss aft: 1 where the event came, 0 where the time is censored."),
    _option("--loss", click.Choice(list(LOSSES)), "By default, the usual loss of the task."),
    _option("--quantiles", "Q,Q,...", "For --loss quantile.", callback=arguments.numbers),
    _option("--huber-delta", float, "For --loss huber."),
    _option("--tweedie-power", float, "For --loss tweedie."),
    _option("--aft-scale", float, "For --loss aft."),
    click.option("--intervals", is_flag=True, default=None, help="Let a regression model predict intervals."),
    _option("--class-weight", "LABEL=WEIGHT", "Repeatable; or 'balanced'.", multiple=True, callback=_pairs(float)),
    _option("--eval-metric", "NAME", "Repeatable. The first one stops the fit.", multiple=True, callback=_list),
    _option("--early-stopping-rounds", int, "Stop after so many trees without a better held-out score."),
    _option("--boosting", click.Choice(["ordered", "plain"]), "[default: ordered]"),
    _option("--n-estimators", int, "Trees in each member."),
    _option("--learning-rate", float, "The share of each tree that is kept."),
    _option("--max-depth", int, "Levels in a tree."),
    _option("--n-members", int, "Models that are averaged."),
    click.option("--linear-leaves/--no-linear-leaves", default=None, help="Give leaves a slope."),
    _option("--reg-lambda", float, "The L2 penalty on leaves."),
    _option("--reg-alpha", float, "The L1 penalty on leaves."),
    _option("--min-split-gain", float, "Prune the levels that gain less."),
    _option("--subsample", float, "The share of rows that a tree sees."),
    _option("--colsample", float, "The share of columns that a tree sees."),
    _option("--max-bins", int, "Bins for each number."),
    _option(
        "--monotone-constraints", "COLUMN=SIGN", "1 rises, -1 falls. Repeatable.", multiple=True, callback=_pairs(int)
    ),
    _option(
        "--interaction-constraints",
        "COLUMN,COLUMN,...",
        "Only columns in one list act together. Repeatable; or 'none', for a scorecard.",
        multiple=True,
        callback=_column_lists,
    ),
    _option("--random-state", int, "The seed.  [default: 0]"),
    _option("--device", click.Choice(["cpu", "cuda"]), "Where the trees are grown.  [default: cpu]"),
    arguments.n_jobs,
    click.option("--verbose/--quiet", default=None, help="Show a progress bar.  [default: on a terminal]"),
)

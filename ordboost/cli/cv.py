"""`ordboost cv`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ordboost.cli import arguments, parameters
from ordboost.cli.text import echo_json, echo_table

if TYPE_CHECKING:
    from ordboost.frames import Source
    from ordboost.validation import CrossValidation


@click.command(no_args_is_help=True)
@arguments.data
@parameters.target
@arguments.folds
@arguments.metrics
@arguments.output("A table for the out-of-fold predictions.", required=False)
@arguments.keep
@arguments.as_json
@arguments.encoding
@arguments.sample_weight
@parameters.options
def cv(
    data: Path,
    targets: tuple[str, ...],
    task: str | None,
    folds: int,
    metrics: tuple[str, ...],
    output: Path | None,
    keep: tuple[str, ...],
    as_json: bool,
    encoding: str,
    sample_weight: str | None,
    **options: Any,
) -> None:
    """Cross-validate, and print each fold's scores.

    Folds follow --time-column or --group-column, and are stratified for classes. --json adds the learning curves.
    """
    if output is not None:
        arguments.check_table_output(output, data)
    elif keep:
        raise click.UsageError("--keep needs --output.")
    from ordboost.cli.estimator import build_estimator, target_of
    from ordboost.cli.scoring import usual_metrics_for
    from ordboost.frames import open_source
    from ordboost.validation import cross_validate

    source, y = open_source(data, encoding=encoding).without_empty_records(), target_of(targets)
    source.to_arrow(keep)  # a misspelt name must not wait for the fits
    estimator = build_estimator(source, targets, task, options)
    names = list(dict.fromkeys(metrics)) or estimator.eval_metric or usual_metrics_for(estimator, source, y)
    result = cross_validate(estimator, source, y, cv=folds, metrics=names, sample_weight=sample_weight)
    _echo_scores(result, as_json)
    if output is not None:
        _write_predictions(result, source, keep, output)


def _echo_scores(result: CrossValidation, as_json: bool) -> None:
    scores = result.scores
    spread = {"mean": scores.mean(skipna=False), "std": scores.std(skipna=False)}
    if as_json:
        curves = [estimator.evals_result_ for estimator in result.estimators]
        summary = {name: row.to_dict() for name, row in spread.items()}
        echo_json({"scheme": result.scheme, "scores": scores.to_dict("list"), **summary, "curves": curves})
    else:
        click.echo(f"{len(scores)} folds, {result.scheme}")
        echo_table([("fold", *scores.columns), *scores.itertuples(), *((name, *row) for name, row in spread.items())])


def _write_predictions(result: CrossValidation, source: Source, keep: Sequence[str], output: Path) -> None:
    """Rows that no fold tested, such as the earliest ones by time, get empty cells."""
    from ordboost.cli.streaming import result_table
    from ordboost.frames import TableWriter
    from ordboost.model.predictions import response_columns

    model = result.estimators[0].model_
    if model.link == "binary" and result.responses.shape[1] > 2:  # the first fold never met some class
        model = replace(model, link="softmax")
    columns = response_columns(replace(model, classes=result.classes), result.responses) | {"fold": result.folds}
    with TableWriter(output) as writer:
        writer.write(result_table(source, keep, columns, blank=result.folds < 0))

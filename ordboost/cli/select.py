"""`ordboost select`."""

from pathlib import Path
from typing import Any

import click

from ordboost.cli import arguments, parameters
from ordboost.cli.text import echo_json, echo_table


@click.command(no_args_is_help=True)
@arguments.data
@parameters.target
@arguments.output("Where to save a model of the columns that are kept.", required=False)
@arguments.folds
@arguments.as_json
@arguments.encoding
@arguments.sample_weight
@parameters.options
def select(
    data: Path,
    targets: tuple[str, ...],
    task: str | None,
    output: Path | None,
    folds: int,
    as_json: bool,
    encoding: str,
    sample_weight: str | None,
    **options: Any,
) -> None:
    """Find the columns that held-out rows can do without.

    It prints how much shuffling each column worsens the score, and whether it is kept. Folds are as in cv.
    """
    if output is not None:
        arguments.check_model_output(output, data)
    from ordboost.cli.estimator import build_estimator, target_of
    from ordboost.frames import open_source
    from ordboost.selection import select_columns

    source = open_source(data, encoding=encoding).without_empty_records()
    estimator = build_estimator(source, targets, task, options)
    found = select_columns(estimator, source, target_of(targets), cv=folds, sample_weight=sample_weight)
    if as_json:
        echo_json({"columns": found.columns, "scores": found.scores.to_dict(), "steps": found.steps.to_dict("records")})
    else:
        rows = [(name, harm, "yes" if name in found.columns else "no") for name, harm in found.scores.items()]
        echo_table([("column", f"harm to {found.scores.name}", "kept"), *rows])
    if output is not None:
        found.estimator.save(output)
        click.echo(f"Saved {output}", err=as_json)

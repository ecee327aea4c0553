"""`ordboost evaluate`."""

from pathlib import Path

import click

from ordboost.cli import arguments
from ordboost.cli.text import echo_json, echo_table


@click.command(no_args_is_help=True)
@arguments.model
@arguments.data
@arguments.renamed_targets
@arguments.metrics
@arguments.sample_weight
@arguments.threshold
@arguments.coverage
@arguments.encoding
@arguments.n_jobs
@arguments.as_json
def evaluate(
    model_path: Path,
    data: Path,
    targets: tuple[str, ...],
    metrics: tuple[str, ...],
    sample_weight: str | None,
    threshold: float | None,
    coverage: float | None,
    encoding: str,
    n_jobs: int | None,
    as_json: bool,
) -> None:
    """Score a model on a table that has the target."""
    from ordboost.cli import scoring
    from ordboost.estimators import load
    from ordboost.frames import open_source

    estimator = load(model_path).set_params(n_jobs=n_jobs)
    source = open_source(data, encoding=encoding).without_empty_records()
    rows = scoring.labelled_rows(estimator, source, targets, sample_weight)
    scores = scoring.scores(estimator, rows, metrics, threshold, arguments.coverage_for(estimator.model_, coverage))
    if as_json:
        echo_json({"rows": len(rows), **scores})
    else:
        echo_table([("rows", f"{len(rows):,}"), *scores.items()])

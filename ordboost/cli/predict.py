"""`ordboost predict`."""

from pathlib import Path
from typing import Any

import click

from ordboost.cli import arguments


@click.command(no_args_is_help=True)
@arguments.model
@arguments.data
@arguments.output("A .parquet, .feather, .csv or .tsv file.")
@arguments.keep
@arguments.threshold
@arguments.coverage
@click.option(
    "--times", metavar="T,T,...", callback=arguments.numbers, help="Add a survival model's chance of lasting past each."
)
@click.option("--reasons", type=click.IntRange(1), metavar="N", help="Add the N columns that raised each score most.")
@click.option("--reasons-for", metavar="OUTPUT", help="The class, target or quantile whose score is meant.")
@arguments.encoding
@arguments.n_jobs
def predict(
    model_path: Path,
    data: Path,
    output: Path,
    keep: tuple[str, ...],
    threshold: float | None,
    coverage: float | None,
    times: list[float] | None,
    reasons: int | None,
    reasons_for: str | None,
    encoding: str,
    n_jobs: int | None,
) -> None:
    """Write a prediction for each row, in order.

    The table is read in batches, so it may be larger than memory.
    """
    arguments.check_table_output(output, model_path, data)
    if reasons_for is not None and reasons is None:
        raise click.UsageError("--reasons-for needs --reasons.")
    from ordboost.cli.streaming import write_by_batch
    from ordboost.frames import open_source
    from ordboost.model.file import load_model
    from ordboost.model.predictions import prediction_columns

    model = load_model(model_path)
    coverage = arguments.coverage_for(model, coverage)

    def compute(batch: Any) -> dict[str, Any]:
        columns = prediction_columns(model, batch, threshold, coverage, n_jobs, times)
        if reasons is None:
            return columns
        from ordboost.explain.reasons import reason_columns

        return columns | reason_columns(model, batch, reasons, reasons_for, n_jobs)

    n_rows = write_by_batch(model, open_source(data, encoding=encoding), output, keep, compute)
    click.echo(f"Wrote {n_rows:,} predictions to {output}")

"""`ordboost predict`."""

from pathlib import Path

import click

from ordboost.cli import arguments


@click.command(no_args_is_help=True)
@arguments.model
@arguments.data
@arguments.output("A .parquet, .feather, .csv or .tsv file.")
@arguments.keep
@arguments.threshold
@arguments.coverage
@arguments.encoding
@arguments.n_jobs
def predict(
    model_path: Path,
    data: Path,
    output: Path,
    keep: tuple[str, ...],
    threshold: float | None,
    coverage: float | None,
    encoding: str,
    n_jobs: int | None,
) -> None:
    """Write a prediction for each row, in order.

    The table is read in batches, so it may be larger than memory.
    """
    arguments.check_table_output(output, model_path, data)
    from ordboost.cli.streaming import write_by_batch
    from ordboost.frames import open_source
    from ordboost.model.file import load_model
    from ordboost.model.predictions import prediction_columns

    model = load_model(model_path)
    coverage = arguments.coverage_for(model, coverage)
    source = open_source(data, encoding=encoding)
    n_rows = write_by_batch(
        model, source, output, keep, lambda batch: prediction_columns(model, batch, threshold, coverage, n_jobs)
    )
    click.echo(f"Wrote {n_rows:,} predictions to {output}")

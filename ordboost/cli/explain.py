"""`ordboost explain`, `report` and `scorecard`."""

from pathlib import Path

import click

from ordboost.cli import arguments


@click.command(no_args_is_help=True)
@arguments.model
@arguments.data
@arguments.output("A .parquet, .feather, .csv or .tsv file.")
@arguments.keep
@arguments.encoding
@arguments.n_jobs
def explain(
    model_path: Path, data: Path, output: Path, keep: tuple[str, ...], encoding: str, n_jobs: int | None
) -> None:
    """Write what each column adds to each row's score.

    The contributions are exact SHAP values. With expected_value they add up to raw_score.
    """
    arguments.check_output(output, model_path, data)
    from ordboost.cli.streaming import write_by_batch
    from ordboost.explain.contributions import contribution_columns
    from ordboost.frames import open_source
    from ordboost.model.file import load_model

    model, source = load_model(model_path), open_source(data, encoding=encoding)
    width = (len(model.schema.columns) + 2) * len(model.bias)
    n_rows = write_by_batch(
        model, source, output, keep, lambda batch: contribution_columns(model, batch, n_jobs), width
    )
    click.echo(f"Wrote the contributions for {n_rows:,} rows to {output}")


@click.command(no_args_is_help=True)
@arguments.model
@arguments.data
@arguments.output("An .html file.")
@arguments.renamed_targets
@arguments.sample_weight
@click.option(
    "--threshold",
    type=float,
    help="Predict the second of two classes from this probability up.  [default: 0.5, unless one class is rare]",
)
@click.option(
    "--segment", "segments", multiple=True, metavar="COLUMN", help="Set actual against expected by this. Repeatable."
)
@arguments.encoding
@arguments.n_jobs
def report(
    model_path: Path,
    data: Path,
    output: Path,
    targets: tuple[str, ...],
    sample_weight: str | None,
    threshold: float | None,
    segments: tuple[str, ...],
    encoding: str,
    n_jobs: int | None,
) -> None:
    """Write one page on a model: its scores, its main effects, and the table's drift.

    Give it rows that the model was not fitted on. Without the target, the page has no scores.
    """
    arguments.check_output(output, model_path, data)
    if output.suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"The report is a web page, so end {output} with .html.")
    from ordboost.cli.scoring import labelled_rows, loss_of
    from ordboost.estimators import load
    from ordboost.explain.quality import Truth
    from ordboost.explain.report import report_page
    from ordboost.files import atomic_write
    from ordboost.frames import open_source
    from ordboost.model.predictions import check_threshold

    estimator, source, truth = load(model_path), open_source(data, encoding=encoding), None
    if threshold is not None:
        check_threshold(estimator.model_.link, threshold)
    has_target = set(map(source.spelling_of, estimator.model_.record.targets)) & set(source.names)
    if has_target or targets or sample_weight or segments or threshold is not None:
        rows = labelled_rows(estimator, source.without_empty_records(), targets, sample_weight)
        source, truth = rows.source, Truth(rows.targets, loss_of(estimator, rows), threshold, segments)
    text = report_page(estimator.model_, source, truth, n_jobs)
    with atomic_write(output) as file:
        file.write(text.encode())
    click.echo(f"Saved {output}")


@click.command(no_args_is_help=True)
@arguments.model
@arguments.output("A .parquet, .feather, .csv or .tsv file.")
def scorecard(model_path: Path, output: Path) -> None:
    """Write each column's table of points, for a model fitted with --interaction-constraints none."""
    arguments.check_table_output(output, model_path)
    import pyarrow as pa

    from ordboost.explain.scorecard import scorecard as points_of
    from ordboost.frames import TableWriter
    from ordboost.model.file import load_model

    card = points_of(load_model(model_path))
    with TableWriter(output) as writer:
        writer.write(pa.Table.from_pandas(card, preserve_index=False))
    click.echo(f"Wrote {len(card):,} lines of points to {output}")

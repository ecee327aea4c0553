"""`ordboost drift`."""

from pathlib import Path

import click

from ordboost.cli import arguments
from ordboost.cli.program import Failure
from ordboost.cli.text import echo_json, echo_table, listed

DRIFTED = 3  # an exit status of its own, so that a job can tell drift from a fault


@click.command(no_args_is_help=True)
@arguments.model
@arguments.data
@click.option(
    "--max-psi",
    type=click.FloatRange(0, min_open=True),
    help=f"Exit with {DRIFTED} if the score, or a column that the model uses, is past this. 0.25 is usual.",
)
@click.option("--ignore", multiple=True, metavar="COLUMN", help="Leave a column out. Repeatable.")
@arguments.encoding
@arguments.n_jobs
@arguments.as_json
def drift(
    model_path: Path,
    data: Path,
    max_psi: float | None,
    ignore: tuple[str, ...],
    encoding: str,
    n_jobs: int | None,
    as_json: bool,
) -> None:
    """Show how far a table is from the training rows.

    It gives the population stability index (psi) of the score and of each column, and the shares of missing values and
    unseen levels. The table is read in batches, and needs no target.
    """
    from ordboost.cli.streaming import batches_for
    from ordboost.dataset.arguments import column_name
    from ordboost.explain.drift import check_baseline, drift_table
    from ordboost.explain.players import input_names
    from ordboost.frames import open_source
    from ordboost.model.file import load_model

    check_baseline(model := load_model(model_path))
    ignored = [column_name(name, input_names(model), "--ignore") for name in ignore]
    table = drift_table(model, batches_for(model, open_source(data, encoding=encoding)), n_jobs)
    table = table[~table["column"].isin(ignored)]
    drifted = [] if max_psi is None else table["column"][(table["psi"] > max_psi) & (table["importance"] != 0)].tolist()
    if as_json:
        echo_json({"max_psi": max_psi, "drifted": drifted, "columns": table.to_dict("records")})
    else:
        rows = table.itertuples(index=False)
        echo_table([list(table), *([name, *("" if x != x else f"{x:.3f}" for x in rest)] for name, *rest in rows)])
    if drifted:
        raise Failure(f"The psi is past {max_psi:g} for {listed(drifted)}.", DRIFTED)

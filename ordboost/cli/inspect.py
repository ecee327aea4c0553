"""`ordboost inspect`, and the summary that ends a fit."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ordboost.cli import arguments
from ordboost.cli.text import echo_json, echo_table, listed, shown

if TYPE_CHECKING:
    from ordboost.model.model import Model

_COLUMNS_AFTER_A_FIT = 100


@click.command(no_args_is_help=True)
@arguments.model
@arguments.as_json
def inspect(model_path: Path, as_json: bool) -> None:
    """Show a model's columns, settings and held-out score."""
    from ordboost.model.file import load_model

    model = load_model(model_path)
    facts = _facts(model)
    if as_json:
        echo_json(facts)
        return
    echo_table([("setting", "value"), *facts["settings"].items()])
    click.echo()
    echo_summary(model, len(model.schema.columns))


def _facts(model: Model) -> dict[str, Any]:
    record = model.record
    settings = {name: value for name, value in record.params.items() if value is not None} | record.settings
    return {
        "task": record.task,
        "targets": record.targets,
        "classes": None if model.classes is None else model.classes.tolist(),
        "rows": record.n_rows,
        "trees": model.forest.n_stages * record.settings["n_members"],
        "held_out": record.held_out and record.held_out.as_dict(),
        "settings": {name: value for name, value in settings.items() if name not in ("n_jobs", "verbose")},
        "columns": [{"column": own.name, "kind": own.kind, "reason": own.reason} for own in model.schema.columns],
        "curves": record.curves,
    }


def echo_summary(model: Model, max_columns: int = _COLUMNS_AFTER_A_FIT) -> None:
    """Print how each column was read, what was fitted, and the held-out score."""
    facts = _facts(model)
    columns = [list(column.values()) for column in facts["columns"]]
    echo_table([("column", "kind", "reason"), *columns[:max_columns]])
    if len(columns) > max_columns:
        click.echo(f"... and {len(columns) - max_columns:,} more, which 'ordboost inspect' lists")
    classes = "" if facts["classes"] is None else f" into {listed(facts['classes'])}"
    task = f"{shown(facts['task']).capitalize()} of {listed(facts['targets'])}{classes}"
    click.echo(f"\n{task}: {facts['trees']:,} trees from {facts['rows']:,} rows")
    if (held_out := model.record.held_out) is None:
        click.echo("No rows were held out, so there is no score.")
    else:
        click.echo(f"Held-out {shown(held_out.metric)}: {shown(str(held_out))}")

"""`ordboost export`."""

from pathlib import Path

import click

from ordboost.cli import arguments


@click.command(no_args_is_help=True)
@arguments.model
@arguments.output("Where to write the ONNX graph.")
def export(model_path: Path, output: Path) -> None:
    """Write a model as an ONNX graph of the raw columns."""
    arguments.check_model_output(output, model_path)
    from ordboost.model.file import load_model
    from ordboost.model.onnx import export_onnx

    export_onnx(load_model(model_path), output)
    click.echo(f"Saved {output}")

"""The command line.

A command is a module that imports only click and `ordboost.cli` at its top, and everything else when it runs.
That keeps `--help` instant, and scikit-learn out of `predict`.
"""

import click

from ordboost.cli import cv, drift, evaluate, explain, export, fit, inspect, predict, select, warmup
from ordboost.cli.program import Program

COMMANDS = [
    fit.fit,
    predict.predict,
    evaluate.evaluate,
    cv.cv,
    select.select,
    inspect.inspect,
    explain.explain,
    explain.report,
    explain.scorecard,
    drift.drift,
    export.export,
    warmup.warmup,
]


@click.group(cls=Program, commands=COMMANDS, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="ordboost-learn", prog_name="ordboost")
@click.option("--debug", is_flag=True, help="Show the traceback of an error.")
def main(debug: bool) -> None:
    """Gradient boosting on raw tables: parquet, Feather, CSV, TSV or Delta, here or at an address such as s3://bucket/key.

    \b
      ordboost fit train.parquet --target late -o late.ordboost
      ordboost predict late.ordboost test.parquet -o scores.parquet
    """

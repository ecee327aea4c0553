"""The arguments and options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

_USUAL_COVERAGE = 0.9


class _Place(click.Path):
    """A local path is checked by click. An address, which a `Path` would mangle, becomes a `Location`."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        from ordboost.locations import is_address, locate

        if not is_address(value):
            return super().convert(value, param, ctx)
        location = locate(value)
        if self.exists and not location.exists():
            self.fail(f"{location} does not exist.", param, ctx)
        return location


TABLE = _Place(exists=True, path_type=Path)
MODEL = _Place(exists=True, dir_okay=False, path_type=Path)

model = click.argument("model_path", metavar="MODEL", type=MODEL)
data = click.argument("data", type=TABLE)
encoding = click.option("--encoding", default="utf-8", metavar="NAME", help="Of CSV and TSV files.  [default: utf-8]")
keep = click.option("--keep", multiple=True, metavar="COLUMN", help="Copy a column to the output. Repeatable.")
sample_weight = click.option("--sample-weight", metavar="COLUMN", help="Weigh each row by this column.")
renamed_targets = click.option(
    "-t", "--target", "targets", multiple=True, metavar="COLUMN", help="If not named as in training."
)
folds = click.option("--folds", type=click.IntRange(2), default=5, show_default=True)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
threshold = click.option(
    "--threshold", type=float, help="Predict the second of two classes from this probability up.  [default: 0.5]"
)
metrics = click.option(
    "--metric", "metrics", multiple=True, metavar="NAME", help="Such as auc, rmse or a scikit-learn scorer. Repeatable."
)
coverage = click.option(
    "--coverage", type=float, help=f"Of the intervals of a model fitted with --intervals.  [default: {_USUAL_COVERAGE}]"
)


def coverage_for(model: Any, given: float | None) -> float | None:
    """A model that has intervals gives them without being asked."""
    return _USUAL_COVERAGE if given is None and model.conformal_scores is not None else given


def numbers(ctx: click.Context, param: click.Parameter, given: str | None) -> list[float] | None:
    try:
        return None if given is None else list(map(float, given.split(",")))
    except ValueError:
        raise click.BadParameter(f"{given!r} is not a list of numbers such as 0.1,0.5,0.9.") from None


def _not_zero(ctx: click.Context, param: click.Parameter, value: int | None) -> int | None:
    if value == 0:
        raise click.BadParameter("give a number of threads, or -1 for every core.")
    return value


n_jobs = click.option("--n-jobs", type=int, callback=_not_zero, help="Threads.  [default: every core]")


def output(description: str, required: bool = True) -> Decorator:
    path = _Place(dir_okay=False, readable=False, path_type=Path)
    return click.option("-o", "--output", type=path, required=required, help=description)


def together(*decorators: Decorator) -> Decorator:
    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def check_output(path: Path, *inputs: Path | None) -> None:
    """Refuse, before any work is done, an output that is an input or that cannot be written."""
    from ordboost.files import check_writable, refuse_overwriting_inputs

    refuse_overwriting_inputs(path, filter(None, inputs))
    check_writable(path)


def check_table_output(path: Path, *inputs: Path | None) -> None:
    """Do what `check_output` does, and refuse a name that tells no format."""
    from ordboost.frames import TableWriter

    check_output(path, *inputs)
    TableWriter(path)


def check_model_output(path: Path, *inputs: Path | None) -> None:
    """Do what `check_output` does, and keep a slip of the hand from replacing a table with a model."""
    from ordboost.frames.writer import SUFFIXES

    check_output(path, *inputs)
    if path.suffix.lower() in SUFFIXES:
        raise ValueError(f"The output is a model, but {path} is the name of a table. Choose another suffix.")

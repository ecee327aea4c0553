"""`ordboost fit`."""

import itertools
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

from ordboost.cli import arguments, parameters
from ordboost.cli.inspect import echo_summary
from ordboost.cli.program import INTERRUPTED, Failure


@click.command(no_args_is_help=True)
@arguments.data
@parameters.target
@arguments.output("Where to save the model.")
@arguments.encoding
@arguments.sample_weight
@click.option("--eval-set", type=arguments.TABLE, help="A table whose score stops the fit.")
@click.option("--warm-start", type=arguments.MODEL, help="Add trees to this model.")
@click.option("--scheduler", metavar="ADDRESS", help="Fit on the Dask cluster at this address.")
@parameters.options
def fit(
    data: Path,
    targets: tuple[str, ...],
    task: str | None,
    output: Path,
    encoding: str,
    sample_weight: str | None,
    eval_set: Path | None,
    warm_start: Path | None,
    scheduler: str | None,
    **options: Any,
) -> None:
    """Fit a model and save it.

    Only --target and --output are needed: what is left out is chosen from the data. Ctrl-C saves the best model so far,
    and never replaces a file.
    """
    arguments.check_model_output(output, data, eval_set, warm_start)
    from ordboost.boosting.backend import WorkerLost
    from ordboost.cli.estimator import build_estimator, target_of
    from ordboost.frames import open_source

    source = open_source(data, encoding=encoding).without_empty_records()
    held_out = eval_set and open_source(eval_set, encoding=encoding)
    with ExitStack() as stack:
        if scheduler is None:
            estimator = build_estimator(source, targets, task, options, warm_start)
        elif warm_start is not None:
            raise ValueError("--warm-start is not available with --scheduler.")
        else:
            from ordboost.cli.cluster import cluster_estimator

            estimator = stack.enter_context(cluster_estimator(scheduler, source, targets, task, options))
        earlier = getattr(estimator, "model_", None)
        try:
            estimator.fit(source, target_of(targets), sample_weight=sample_weight, eval_set=held_out)
            estimator.save(output)
        except (KeyboardInterrupt, WorkerLost) as cause:
            if getattr(estimator, "model_", None) is earlier or not estimator.n_estimators_:
                raise
            _save_interrupted(estimator, output, cause)
    echo_summary(estimator.model_)
    click.echo(f"Saved {output}")


def _save_interrupted(estimator: Any, output: Path, cause: BaseException) -> None:
    from ordboost.locations import locate

    given = locate(output)
    stem = given.base_name.removesuffix(given.suffix)
    spares = (given.beside(f"{stem}.interrupted-{number}{given.suffix}") for number in itertools.count(1))
    path = next(path for path in itertools.chain([given], spares) if not path.exists())
    estimator.save(path)
    echo_summary(estimator.model_)
    reason, exit_code = ("Interrupted.", INTERRUPTED) if isinstance(cause, KeyboardInterrupt) else (cause, 1)
    raise Failure(f"{reason} The best model so far is saved as {path}", exit_code)

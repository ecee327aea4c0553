"""`ordboost warmup`."""

import time

import click


@click.command()
def warmup() -> None:
    """Compile the kernels now, so that no later run has to."""
    started = time.monotonic()
    from ordboost.warmup import compile_kernels

    compile_kernels()
    click.echo(f"The kernels are ready ({time.monotonic() - started:.1f} s).")

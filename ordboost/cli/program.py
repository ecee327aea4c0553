"""How every command ends: a mistake is one line and a non-zero exit."""

import io
import re
import signal
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from ordboost.cli.text import printable

INTERRUPTED = 128 + signal.SIGINT
_PARAMETER = re.compile(r"""'[^']*'|(?<!\S)(?P<name>[a-z_]+)(?:=(?P<value>\w+|'\w+'|\[]))?(?=[,.;:]?(?:\s|$))""")


def _one_line(message: str) -> str:
    return printable(" ".join(message.splitlines()))


class Failure(click.ClickException):
    def __init__(self, message: str, exit_code: int = 1) -> None:
        super().__init__(_one_line(message))
        self.exit_code = exit_code  # type: ignore[misc]


class Program(click.Group):
    def main(self, *args: Any, **kwargs: Any) -> Any:
        # On Windows, redirected output has a code page that lacks most of the world's letters.
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        return super().main(*args, **kwargs)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)  # in the order of use

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _short_usage_errors():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with _short_usage_errors(), self._short_warnings(), _unwinding_when_terminated():
                return super().invoke(ctx)
        except KeyboardInterrupt:
            raise Failure("Interrupted. Nothing was written.", INTERRUPTED) from None
        except (ValueError, TypeError, OSError, ImportError, MemoryError) as error:
            if ctx.params["debug"] or isinstance(error, BrokenPipeError):  # click ends quietly on a closed pipe
                raise
            raise Failure(self._in_terms_of_options(str(error) or type(error).__name__)) from error

    def _in_terms_of_options(self, message: str) -> str:
        """The library's messages name Python parameters. Quoted text and paths are the user's, and stay as they are."""
        flags = {param.name: param.opts[-1] for param in self.commands["fit"].params}

        def flag(found: re.Match[str]) -> str:
            name, value = found["name"], found["value"]
            if name not in flags or not (value or "_" in name or found.start() == 0):
                return found[0]
            return flags[name] if value in (None, "True") else f"{flags[name]} {value.replace('[]', 'none')}"

        return _PARAMETER.sub(flag, message.replace(" or None; got ", "; got "))

    @contextmanager
    def _short_warnings(self) -> Iterator[None]:
        def show(message: Warning | str, *_: Any, **__: Any) -> None:
            click.echo(f"Warning: {_one_line(self._in_terms_of_options(str(message)))}", err=True)

        with warnings.catch_warnings():
            warnings.showwarning = show
            yield


@contextmanager
def _short_usage_errors() -> Iterator[None]:
    try:
        yield
    except click.exceptions.NoArgsIsHelpError:
        raise
    except click.UsageError as error:
        hint = f" See '{error.ctx.command_path} --help'." if error.ctx else ""
        raise Failure(error.format_message() + hint, error.exit_code) from None


@contextmanager
def _unwinding_when_terminated() -> Iterator[None]:
    """Let SIGTERM remove a half-written output, as an error does."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)

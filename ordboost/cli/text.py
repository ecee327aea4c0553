"""Lay out results for a terminal."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

import click


def printable(text: str) -> str:
    """Escape what a terminal would obey: names and labels come from the user's files."""
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)


def shown(value: Any) -> str:
    return f"{value:.5g}" if isinstance(value, float) else printable(str(value))


def listed(values: Sequence[Any], at_most: int = 10) -> str:
    rest = f" and {len(values) - at_most:,} more" if len(values) > at_most else ""
    return ", ".join(map(shown, values[:at_most])) + rest


def echo_table(rows: Iterable[Sequence[Any]]) -> None:
    cells = [list(map(shown, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        click.echo("  ".join(map(str.ljust, row, widths, strict=True)).rstrip())


def echo_json(facts: Any) -> None:
    """Print strict JSON, in which a score that is not finite is null."""
    plain = json.loads(json.dumps(facts, default=str), parse_constant=lambda _: None)
    click.echo(json.dumps(plain, indent=2))

"""Pieces of an HTML page that needs no other file. Every function escapes the text that it is given."""

import io
import warnings
from collections.abc import Callable, Iterable, Sequence
from html import escape
from typing import NamedTuple

from ordboost.explain.drawing import Axes, Figure, rc_context

_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #1d2733; background: #fff; max-width: 1060px; margin: 2em auto;
  padding: 0 1em; overflow-wrap: anywhere }
h1 { font-size: 1.7em; margin-bottom: .2em }
h2 { font-size: 1.2em; border-bottom: 1px solid #d5dbe1; padding-bottom: .2em; margin-top: 1.8em }
p { color: #46586b; margin: .4em 0 .8em }
.grid { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(420px, 100%), 1fr)); gap: 1em 2em;
  align-items: start; margin: 1em 0 }
svg { width: 100%; height: auto }
.table { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
figure { margin: 0 }
caption, figcaption { text-align: left; font-weight: 600; padding-bottom: .3em }
caption { white-space: nowrap }
th, td { padding: .25em .7em; border-bottom: 1px solid #e6eaee; text-align: left; overflow-wrap: break-word;
  max-width: 26em }
th { font-weight: 600; color: #46586b }
.grid td { overflow-wrap: anywhere }
.number { text-align: right }
td.number { white-space: nowrap }
"""
_DRAWING = {"svg.fonttype": "none", "svg.hashsalt": "ordboost", "font.size": 10, "text.usetex": False}


class Shaded(NamedTuple):
    """A table's cell on a background as dark as its share."""

    text: str
    share: float


Row = Sequence[str | Shaded]


def paragraph(text: str) -> str:
    return f"<p>{escape(text)}</p>"


def section(title: str, *parts: str) -> str:
    return "\n".join([f"<h2>{escape(title)}</h2>", *parts])


def grid(parts: Iterable[str]) -> str:
    return "\n".join(['<div class="grid">', *parts, "</div>"])


def table(header: Sequence[str], rows: Iterable[Row], n_text: int = 1, caption: str = "") -> str:
    """The columns after the first `n_text` hold numbers."""

    def cell(tag: str, place: int, content: str | Shaded) -> str:
        text, share = content if isinstance(content, Shaded) else (content, 0)
        shade = f' style="background: rgba(42, 111, 176, {0.55 * share:.2f})"' if share else ""
        kind = ' class="number"' if place >= n_text else ""
        return f"<{tag}{kind}{shade}>{escape(text)}</{tag}>"

    lines = [("th", header), *(("td", row) for row in rows)]
    body = "\n".join(f"<tr>{''.join(cell(tag, *one) for one in enumerate(row))}</tr>" for tag, row in lines)
    title = f"<caption>{escape(caption)}</caption>" if caption else ""
    return f'<div class="table"><table>{title}\n{body}\n</table></div>'


def picture(draw: Callable[[Axes], object]) -> str:
    """Inline SVG whose text stays text, so that the browser's fonts show any script."""
    drawn = io.StringIO()
    with rc_context(_DRAWING), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        figure = Figure(figsize=(5.6, 3.6), layout="constrained")
        draw(ax := figure.subplots())
        ax.set_title("", loc="left")  # the browser wraps a caption better
        figure.savefig(drawn, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    svg = drawn.getvalue()[drawn.getvalue().index("<svg") :]
    return f"<figure><figcaption>{escape(str(ax.get_label()))}</figcaption>\n{svg}</figure>"


def document(title: str, *parts: str) -> str:
    return "\n".join(
        [
            '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">',
            """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">""",
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f"<title>{escape(title)}</title>\n<style>{_STYLE}</style>\n</head>\n<body>\n<h1>{escape(title)}</h1>",
            *parts,
            "</body>\n</html>\n",
        ]
    )

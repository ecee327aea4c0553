"""Actual against expected outcomes, by tenth of the prediction and by segment, as tables of a page."""

import numpy as np
import pandas as pd

from ordboost.explain import page
from ordboost.explain.diagnostics import Outcome
from ordboost.explain.drawing import short
from ordboost.explain.effects import buckets_of
from ordboost.explain.wording import MISSING, spell_number
from ordboost.features.table import dense_numbers
from ordboost.frames import Source, detect_column

_MOST_LEVELS, _RANGES = 10, 8  # segments of one column, which keep its table as tall as a plot
_SURE = 2  # standard errors


def _sums(outcome: Outcome, exposures: np.ndarray | None, groups: np.ndarray) -> pd.DataFrame:
    weights, errors = outcome.weights, outcome.observed - outcome.predicted
    columns = {
        "rows": np.ones(len(weights), int),
        "size": weights if exposures is None else weights * exposures,
        "actual": weights * outcome.observed,
        "expected": weights * outcome.predicted,
        "variance": (weights * errors) ** 2,
    }
    return pd.DataFrame(columns).groupby(groups).sum()


def _is_amount(outcome: Outcome) -> bool:
    """Ratios mean nothing where values can be negative."""
    return bool(outcome.observed.min() >= 0 and outcome.predicted.min() > 0 and outcome.observed.any())


def _variances(outcome: Outcome, sums: pd.DataFrame) -> pd.Series:
    """A group that luck spared its events, or its large claims, has errors too small to tell its variance by."""
    own, expected = sums["variance"], sums["expected"]
    if outcome.observed.dtype == bool:
        return own.clip(lower=expected * (1 - expected / sums["size"]))
    if _is_amount(outcome) and not outcome.observed.all():  # sums of claims, whose variance grows as their number
        return own.clip(lower=expected * own.sum() / expected.sum())
    return own


def _compared(outcome: Outcome, sums: pd.DataFrame) -> tuple[list[str], list[list[str | page.Shaded]]]:
    """A header, and for each group its rows, its two means, and how far they are apart."""
    gap, margin = sums["actual"] - sums["expected"], _SURE * np.sqrt(_variances(outcome, sums))
    if is_amount := _is_amount(outcome):
        texts = [
            f"{1 + a:.2f} ± {b:.2f}" for a, b in zip(gap / sums["expected"], margin / sums["expected"], strict=True)
        ]
    else:
        texts = [f"{a:+.3g} ± {b:.2g}" for a, b in zip(gap / sums["size"], margin / sums["size"], strict=True)]
    spell = "{:.2%}".format if outcome.observed.dtype == bool else spell_number
    lines: list[list[str | page.Shaded]] = [
        [f"{int(rows):,}", spell(actual / size), spell(expected / size), page.Shaded(text, 0.6 * is_off)]
        for (rows, size, actual, expected, _), text, is_off in zip(
            sums.to_numpy(), texts, gap.abs() > margin, strict=True
        )
    ]
    return ["Rows", "Actual", "Expected", "Ratio" if is_amount else "Difference"], lines


def by_tenth(outcome: Outcome, exposures: np.ndarray | None) -> str:
    """With exposures, tenths are of the exposure and go by the predicted rate. Equal predictions stay together."""
    rates = outcome.predicted if exposures is None else (outcome.predicted / exposures).astype(np.float32)
    places = np.unique(-rates, return_inverse=True)[1]
    sizes = np.bincount(places, outcome.weights if exposures is None else outcome.weights * exposures)
    sums = _sums(outcome, exposures, (1 + (np.cumsum(sizes) - sizes / 2) * 10 // sizes.sum()).astype(int)[places])
    header, lines = _compared(outcome, sums)
    if _is_amount(outcome):
        shares = sums["actual"] / sums["actual"].sum()
        header += ["Lift", "Share of the total so far"]
        for line, lift, caught in zip(lines, shares / sums["size"] * sums["size"].sum(), shares.cumsum(), strict=True):
            line += [f"{lift:.2f}", f"{caught:.1%}"]
    rows = [[str(tenth), *line] for tenth, line in zip(sums.index, lines, strict=True)]
    return page.table(
        ["Tenth", *header], rows, caption=f"By tenth of the prediction, highest first: {short(outcome.name)}"
    )


def by_segment(outcome: Outcome, exposures: np.ndarray | None, source: Source, name: str) -> str:
    groups, labels = _segments(source, name)
    header, lines = _compared(outcome, sums := _sums(outcome, exposures, groups))
    rows = [[labels[group], *line] for group, line in zip(sums.index, lines, strict=True)]
    return page.table(["Segment", *header], rows, caption=short(name, 50))


def _segments(source: Source, name: str) -> tuple[np.ndarray, list[str]]:
    """Each row's place among the labels: ranges of numbers or dates, or else the commonest levels."""
    column, _, values = detect_column(name, source, 0)
    if column.kind not in ("numeric", "datetime"):
        cells = column.cells(source.column(name))
        names = pd.Series(cells.spread(np.array(cells.names.to_pylist(), object)))
        common = names.value_counts().index[:_MOST_LEVELS]
        groups = np.where(names.isna(), len(common) + 1, common.get_indexer(pd.Index(names)) % (len(common) + 1))
        return groups, [*(short(own) for own in common), "(others)", MISSING]
    numbers = dense_numbers(values[0]).astype(np.float64) + column.origin
    is_known, groups = ~np.isnan(numbers), np.full(len(numbers), _RANGES)
    groups[is_known] = buckets_of(numbers[is_known], _RANGES)

    def spell(number: float) -> str:
        return (
            str(np.datetime64(int(number), "s").astype("M8[D]")) if column.kind == "datetime" else spell_number(number)
        )

    ranges = (numbers[groups == group] for group in range(_RANGES))
    labels = [" to ".join(dict.fromkeys(map(spell, (own.min(), own.max())))) if len(own) else "" for own in ranges]
    return groups, [*labels, MISSING]

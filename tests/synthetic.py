"""A made-up table with every kind of column, and models with random tables over every kind of feature.

The models are drawn, not fitted, so they cover the whole format whatever a fit would choose.
"""

import math
from dataclasses import replace

import numpy as np
import pandas as pd

from ordboost.features.definitions import (
    OPERATIONS,
    POOLINGS,
    Binned,
    Key,
    Level,
    Projection,
    Statistic,
    WordStatistic,
)
from ordboost.features.operations import number_of
from ordboost.frames import Schema, detect_column, open_source
from ordboost.model.checks import radix_of
from ordboost.model.forest import Forest
from ordboost.model.model import Model

WORDS = ["Red", "green", "BLUE", "émile", "Émile", "small", "large", "7", "2.5", "true", "new", "old"]
HARD_TO_FOLD = ["Straße ", "İYİ ", "ΟΔΟΣ ", "don\u2019t ", "\uff46ull ", "x\u00ady\n", "👍\ufe0f", "a\0b"]
# Each link's outputs and classes.
TASKS = {
    "identity": (1, None),
    "exp": (1, None),
    "sorted": (3, None),
    "binary": (1, np.array(["no", "yes"], object)),
    "multilabel": (2, np.array([0, 1])),
    "softmax": (10, np.arange(10, dtype=np.int16)),
}


def mixed_frame(n_rows=400, seed=0):
    rng = np.random.default_rng(seed)
    microseconds = rng.integers(-3 * 10**15, 5 * 10**15, n_rows)
    frame = pd.DataFrame(
        {
            "number": rng.normal(size=n_rows),
            "narrow": rng.exponential(size=n_rows).astype(np.float32),
            "code": rng.integers(-5, 25 + seed, n_rows),
            "huge": pd.array(2**60 + rng.integers(0, 30 + seed, n_rows), "Int64"),
            "flag": pd.array(rng.random(n_rows) < 0.4, "boolean"),
            "colour": rng.choice(["red", " green ", "NA", "True", "1.0", "2.50", "größer", f"new{seed}"], n_rows),
            "shop": [f"s{number}" for number in rng.integers(0, 150 + 20 * seed, n_rows)],
            "review": [" ".join(rng.choice(WORDS, rng.integers(1, 9))) for _ in range(n_rows)],
            "ticket": [f"t{seed}-{row}" for row in range(n_rows)],
            "dose": rng.choice([*map(str, range(30 + seed)), "2.50", "1e3", "$5", "trace", "10-20", "n/a"], n_rows),
            "reading": [f"{x:.3f}" if x > -1 else "low" for x in rng.normal(size=n_rows)],
            "when": microseconds.astype("M8[us]"),
            "wait": rng.integers(-(10**9), 10**11, n_rows).astype("m8[us]"),
        }
    )
    frame = frame.mask(rng.random(frame.shape) < 0.08)
    return frame.assign(exposure=rng.normal(size=n_rows) / 10)


def nested_frame(n_rows=400, seed=0):
    """`mixed_frame`, and text in other scripts, tags, lists, a struct and vectors."""
    rng, rows = np.random.default_rng(seed), range(n_rows)
    signs = [*"好吃很快慢送餐が서울\uff0c!", *HARD_TO_FOLD, *WORDS]
    tags = [*WORDS, "hip hop", "C++", f"tag{seed}"]
    frame = pd.DataFrame(
        {
            "chat": ["".join(rng.choice(signs, rng.integers(1, 12))) + " ok" for _ in rows],
            "thai": ["".join(rng.choice([*"กขคงจดตนบมยรลวสอะาิีุเแ้่"], rng.integers(2, 12))) for _ in rows],
            "joined": [" | ".join(rng.choice(tags, rng.integers(1, 7))) for _ in rows],
            "listed": [rng.choice(tags, rng.integers(5)).tolist() for _ in rows],
            "basket": [rng.integers(30 + seed, size=rng.integers(1, 5)) for _ in rows],
            "place": [{"city": f"c{rng.integers(5 + seed)}", "at": {"x": rng.normal()}} for _ in rows],
            "vector": list(np.where(rng.random((n_rows, 5)) < 0.05, np.nan, rng.normal(size=(n_rows, 5)))),
        }
    )
    return mixed_frame(n_rows, seed).join(frame.where(rng.random(frame.shape) > 0.08, None))


def drawn_model(frame, link="identity", seed=0, n_trees=60, offset_column=None):
    rng, source = np.random.default_rng(seed), open_source(frame)
    names = [name for name in source.names_with_fields(()) if name != offset_column]
    schema = Schema.of(detect_column(name, source, index) for index, name in enumerate(names))
    features = _features(schema, schema.read(source), rng)
    n_outputs, classes = TASKS[link]
    bins = Model(schema, features, None, None, link).binner
    bins = bins.bins(schema.read(source), 0, len(frame))[bins.rows, : len(frame)]
    forest = _forest(bins, n_trees if features else 0, n_outputs, rng)
    return Model(schema, features, forest, rng.normal(size=n_outputs), link, classes, offset_column)


def with_intervals(model, frame):
    spread = drawn_model(frame[["number", "colour"]], "exp", n_trees=5)
    return replace(model, spread=spread, conformal_scores=np.linspace(-3, 2, 50))


def _binned(fields, values, rng, n_borders, operation=""):
    """The borders are values of the table, so some rows sit exactly on each."""
    centres, weights = rng.normal(size=(2, len(fields)))
    unbinned = Binned(fields, None, operation, centres if operation else (), weights if operation == "sum" else ())
    numbers = number_of(unbinned, [values[field] for field in fields]).astype(np.float64)
    return replace(unbinned, borders=np.unique(rng.choice(np.append(numbers[np.isfinite(numbers)], 0), n_borders)))


def _features(schema, values, rng):
    numbers, codes, texts = (
        [index for index, field in enumerate(schema.fields) if field.form == form]
        for form in ("number", "code", "words")
    )
    features = [_binned((index,), values, rng, rng.choice([3, 40, 254])) for index in numbers]
    if numbers:
        features += [_binned(tuple(rng.choice(numbers, 2).tolist()), values, rng, 20, sign) for sign in OPERATIONS]
        features.append(_binned(tuple(numbers[:5]), values, rng, 20, "sum"))
    features += [Level(index) for index in codes if schema.fields[index].n_levels < 40]
    keys = [(index,) for index in codes] + [tuple(codes[start : start + 4]) for start in range(len(codes) - 1)]
    keys += [(code, _binned((number,), values, rng, 5)) for code, number in zip(codes, numbers, strict=False)]
    for parts in keys:
        features += _statistics(parts, schema, values, rng)
    for index in texts:
        scores = rng.integers(-20, 20, schema.fields[index].n_levels).astype(np.int8)
        features += [WordStatistic(index, 0, pooling, scores) for pooling in POOLINGS]
    for index, field in enumerate(schema.fields):
        if field.form in ("words", "vector"):
            centre = rng.normal(size=schema.columns[field.column].length).astype(np.float32)
            for damped in (False, not len(centre)):
                weights = rng.normal(size=field.n_levels or len(centre)).astype(np.float16).astype(np.float32)
                features.append(Projection(index, 0, weights, centre, damped, np.linspace(-4, 4, 41)))
    return tuple(features)


def _statistics(parts, schema, values, rng):
    radices = tuple(radix_of(part, schema) for part in parts)
    digits = [
        np.where(np.isnan(own := values[part.fields[0]]), 0, 1 + part.borders.searchsorted(own))
        if isinstance(part, Binned)
        else values[part]
        for part in parts
    ]
    assert math.prod(radices) < 2**62
    key = Key(parts, radices, np.unique(np.ravel_multi_index(digits, radices)))
    return [Statistic(key, measure, rng.integers(1, 5, len(key.cells) + 1).astype(np.uint8)) for measure in range(2)]


def _forest(bins, n_trees, n_outputs, rng):
    """Every feature is split on, at bins that occur. There are trees of no levels, and one of nine."""
    depths = np.append(9, rng.integers(0, 6, n_trees))[:n_trees]
    chosen = rng.permutation(depths.sum()) % max(len(bins), 1)
    ranges = np.sort(bins[chosen[:, None], rng.integers(0, bins.shape[1], (len(chosen), 2))])
    firsts = np.append(chosen, -1)[np.cumsum(depths) - depths]
    slope_features = np.where((depths > 0) & (rng.random(n_trees) < 0.5), firsts, -1)
    covers = rng.poisson(2, (1 << depths).sum()).astype(np.float32)
    sloped = np.repeat(slope_features >= 0, 1 << depths) & (covers > 0)

    def leaves(scale, where):
        return (rng.normal(0, scale, (len(covers), n_outputs)) * where[:, None]).astype(np.float32)

    return Forest(
        depths=depths,
        stages=np.arange(n_trees) // 2,
        slope_features=slope_features,
        slope_origins=rng.integers(0, 30, n_trees),
        splits=np.column_stack([chosen, ranges]).astype(np.int64),
        values=leaves(0.1, covers > 0),
        slopes=leaves(0.002, sloped),
        covers=covers,
        centres=leaves(5, sloped)[:, 0].copy(),
    )

"""Generated tables for the speed benchmarks. The target's form is fixed, and `seed` draws the rows."""

import numpy as np
import pandas as pd
from scipy import sparse


def _signal(X, form):
    """Thirty gated products of the first twenty columns, and a linear part."""
    score = np.zeros(len(X), np.float32)
    for _ in range(30):
        a, b, gate = form.integers(0, min(X.shape[1], 20), 3)
        score += form.normal() * np.tanh(X[:, a] * X[:, b] + form.normal()) * (X[:, gate] > form.normal()) * 0.7
    return score + X[:, :8] @ form.normal(size=8).astype(np.float32) * 0.3


def _coin(score, rng):
    return (rng.random(len(score)) < 1 / (1 + np.exp(-score))).astype(np.int64)


def numeric(n_rows, n_columns, n_classes=2, seed=0):
    rng, form = np.random.default_rng(seed), np.random.default_rng(1)
    X = rng.standard_normal((n_rows, n_columns), dtype=np.float32)
    if n_classes == 2:
        return X, _coin(_signal(X, form), rng)
    scores = np.column_stack([_signal(X, form) for _ in range(n_classes)])
    return X, (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)


def _skewed_codes(n_rows, n_levels, rng):
    return (n_levels * rng.random(n_rows) ** 3).astype(np.int32)


def one_hot(n_rows, n_variables=50, n_levels=100, seed=0):
    rng, form = np.random.default_rng(seed), np.random.default_rng(1)
    codes = np.column_stack([_skewed_codes(n_rows, n_levels, rng) + n_levels * i for i in range(n_variables)])
    effects = form.normal(size=n_variables * n_levels) * (form.random(n_variables * n_levels) < 0.2)
    score = effects[codes].sum(axis=1)
    starts = np.arange(0, codes.size + 1, n_variables)
    X = sparse.csr_matrix((np.ones(codes.size, np.float32), codes.ravel(), starts), (n_rows, len(effects)))
    return X, _coin(score - np.median(score), rng)


def categorical(n_rows, n_columns=20, most_levels=1_000_000, seed=0):
    """Strings with 4 to `most_levels` levels, each level with an effect, and one pair that interacts."""
    rng, form = np.random.default_rng(seed), np.random.default_rng(1)
    columns, score = {}, np.zeros(n_rows)
    for index, n_levels in enumerate(np.geomspace(4, most_levels, n_columns).astype(int)):
        codes = _skewed_codes(n_rows, n_levels, rng)
        score += 0.35 * form.normal(size=n_levels)[codes]
        columns[f"c{index}"] = pd.Categorical.from_codes(codes, [f"v{level}" for level in range(n_levels)])
    first, second = columns["c2"], columns["c4"]
    score += 0.5 * form.normal(size=(len(first.categories), len(second.categories)))[first.codes, second.codes]
    return pd.DataFrame(columns), _coin(score, rng)

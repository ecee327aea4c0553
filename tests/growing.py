"""Members on small made-up tables, driven a step at a time."""

import numpy as np
import pandas as pd

from ordboost.boosting.folds import member_orders
from ordboost.boosting.loop import start_members
from ordboost.boosting.settings import Settings
from ordboost.features.table import read_table
from ordboost.frames import open_source


def frame_and_score(n_rows=700, seed=0):
    """Numbers with and without gaps, few and many levels, words, and a pair of exclusive flags."""
    rng = np.random.default_rng(seed)
    numbers = rng.normal(size=(n_rows, 5))
    numbers[rng.random(n_rows) < 0.2, 1] = np.nan
    few, many, flag = rng.integers(4, size=n_rows), rng.integers(40, size=n_rows), rng.integers(8, size=n_rows)
    words = rng.integers(12, size=(n_rows, 3))
    frame = pd.DataFrame(numbers).add_prefix("x")
    frame = frame.assign(few=[f"f{i}" for i in few], many=[f"m{i}" for i in many], on=flag == 0, off=flag == 1)
    frame["note"] = [" ".join(f"word{chr(97 + i)}" for i in row) for row in words]
    score = numbers[:, 0] + np.isnan(numbers[:, 1]) + (few == 2) + np.sin(many) + (flag == 0) + (words == 0).any(axis=1)
    return frame, score - score.mean() + 0.3 * rng.normal(size=n_rows)


def member_for(frame, problem, **settings):
    source = open_source(frame)
    table = read_table([source], source.names, {}, {}, 24, 1)
    ingredients = table.base_ingredients(problem.signal)
    codes = [index for index, field in enumerate(table.schema.fields) if field.part == "level"]
    ingredients.append(table.statistics((codes[0], codes[1]), problem.signal))
    orders = member_orders(problem, 1, True, np.random.default_rng(0))
    chosen = Settings(**{"n_estimators": 9, "patience": None, "learning_rate": 0.3, "max_depth": 3} | settings)
    return start_members(problem, ingredients, orders, chosen, 0, 1)[0]


def perform(member, steps, trees=range(1)):
    member.jobs(steps, trees, 1)[0]()


def grow(member, n_trees):
    member.growing_jobs(n_trees, 1)[0]()
    return member.growth.trees


def bins_of(member):
    return member.growth.rows.bins[:, : len(member.order.rows)]


def segments_of(member):
    return np.searchsorted(member.order.cuts, np.arange(len(member.order.rows)), "right")

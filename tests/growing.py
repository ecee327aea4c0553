"""Members on small made-up tables, driven a step at a time."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ordboost.boosting.folds import local_folds
from ordboost.boosting.grower import TreeSampler
from ordboost.boosting.local import LocalMembers
from ordboost.boosting.objective import Objective
from ordboost.boosting.plan import Settings, Stopping
from ordboost.dataset import Roles, read_dataset
from ordboost.features.encoding import encoder_for
from ordboost.features.specs import EffectSpec, KeySpec, ObliqueSpec
from ordboost.features.statistics import StatisticTargets
from ordboost.planning.layout import Ensemble, View, laid_out, validation_for
from ordboost.planning.offers import Offers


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


def plan_for(frame, objective, targets, n_members=1, effects=False, **settings):
    """A plan with every kind of feature, and its dataset."""
    dataset = replace(read_dataset(frame, np.zeros(len(frame)), Roles(), max_bins=24), targets=targets)
    offers = Offers(dataset, objective)
    codes = [index for index, field in enumerate(dataset.table.schema.fields) if field.part == "level"]
    ensemble = Ensemble(n_members, Settings(**{"learning_rate": 0.3, "max_depth": 3} | settings), Stopping(9))
    features, validation = [*offers.base(), offers.key((codes[0], codes[1]))], validation_for(dataset, len(frame))
    features.append(ObliqueSpec(tuple(dataset.table.binning)[:3]))
    if effects:
        features.append(EffectSpec((codes[0], offers.coarse(0, 6)), n_periods=5))
    keys = tuple(spec for spec in features if effects and isinstance(spec, KeySpec | EffectSpec))
    view = View(tuple(features), keys)
    plan = laid_out(offers, [view], ensemble, replace(validation, n_judging=None), 0)
    if targets.times is not None:
        plan = replace(plan, members=tuple(replace(member, order_by="time") for member in plan.members))
    return plan, dataset


def member_for(frame, loss, targets, planned_on=None, averaged_type=StatisticTargets, **settings):
    """The priors are those of `planned_on`, if it is given."""
    planned_on = planned_on or targets
    plan, dataset = plan_for(frame, Objective.of(loss, planned_on), planned_on, **settings)
    averaged = averaged_type(plan.objective.statistic_targets(targets).values, len(targets))
    members = LocalMembers(plan, targets, local_folds(plan, targets, len(targets)), 1)
    members.fill(lambda spec: encoder_for(spec, dataset.table, averaged), averaged)
    [member] = members.members
    member.fit_effects, member.targets, member.sampler = members.fit_effects, targets, TreeSampler(member.plan, loss)
    return member


def perform(member, steps, trees=range(1)):
    member.jobs(steps, trees, 1)[0]()


def grow(member, n_trees):
    member.start_round(member.sampler.draw(n_trees))
    perform(member, member.steps, range(n_trees))
    return member.growth.trees


def segments_of(member):
    return np.searchsorted(member.order.cuts, np.arange(len(member.order.rows)), "right")

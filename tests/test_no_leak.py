"""The promise: with splits, priors and borders held fixed, changing a row's label changes neither its target
statistics nor any prediction from which its split-scoring residual is taken."""

from dataclasses import replace

import numpy as np
import pytest
from growing import frame_and_score, grow, member_for, perform, plan_for, segments_of

from ordboost.boosting.folds import local_folds
from ordboost.boosting.grower import leaf_steps
from ordboost.boosting.losses.classification import Logistic, Softmax
from ordboost.boosting.losses.regression import AbsoluteError, SquaredError
from ordboost.boosting.objective import Objective
from ordboost.dataset import Targets
from ordboost.features.statistics import StatisticTargets
from ordboost.kernels import state

FRAME, SCORE = frame_and_score(400)
FRAME["vector"] = list(np.random.default_rng(1).normal(size=(400, 3)) + SCORE[:, None] / 4)
N_TREES = 6
BLOCKS = np.random.default_rng(3).integers(25, size=len(SCORE))
CLASSES = np.digitize(SCORE, [-0.5, 0.5])[:, None]
PROBLEMS = {
    "regression": (SquaredError(), Targets(SCORE[:, None])),
    "binary": (Logistic(), Targets(CLASSES // 2)),
    "multiclass": (Softmax(3), Targets(CLASSES)),
    "median": (AbsoluteError(), Targets(SCORE[:, None])),
    "by time": (SquaredError(), Targets(SCORE[:, None], times=BLOCKS)),
    "by group": (Logistic(), Targets(CLASSES // 2, groups=BLOCKS)),
}


class InSample(StatisticTargets):
    def ordered(self, grids, codes, n_levels, values, order):
        sums = self.empty_sums(n_levels)
        np.add.at(sums, codes, values)
        return grids.of_levels(sums)[:, codes]


class LearntInSample(StatisticTargets):
    def ordered_scores(self, learner, design, order):
        state = learner.start()
        learner.run(state, design, order.rows, self.values[order.rows])
        return learner.run(state, design, order.rows, self.values[:0])


def relabelled(loss, targets, rows):
    values = targets.values.copy()
    own = values[rows]
    values[rows] = (own + 1) % max(2, loss.n_outputs) if loss.is_classification else np.where(own > 0, -5, 5)
    return replace(targets, values=values)


def scoring_predictions(member, trees):
    """After each of these trees, the prediction that gives each row its tail residual: (trees, rows, outputs)."""
    roles, first = member.growth.sample.roles, member.growth.sample.first_model
    segments, seen = np.minimum(segments_of(member), 2), []
    models = first + roles[:, 2::4].argmax(axis=1)[segments]
    member.start_round(trees)
    for tree in range(N_TREES):
        member.fit_effects(1)
        perform(member, leaf_steps(member.objective.loss), range(tree, tree + 1))
        each = np.array([member.raw_scores(model, slice(None)) for model in range(state.MODELS)])
        seen.append(each[models, np.arange(len(models))])
    return np.array(seen)


def leaks(problem, averaged_type=StatisticTargets, **settings):
    """How many of some tail rows see their own block's labels: in their statistics, and in their predictions."""
    loss, targets = problem
    settings |= {"linear_leaves": not loss.searches_line, "averaged_type": averaged_type}
    settings["planned_on"] = targets  # the priors are held fixed
    trees = grow(member_for(FRAME, loss, targets, **settings), N_TREES)
    member = member_for(FRAME, loss, targets, **settings)
    predictions, order = scoring_predictions(member, trees), member.order
    blocks = np.cumsum(order.opens_block)
    in_statistics = in_predictions = 0
    for place in (order.cuts[0], order.cuts[1] - 1, order.cuts[1], order.cuts[1] + 30, order.cuts[2] - 1):
        own = blocks == blocks[place]
        other = member_for(FRAME, loss, relabelled(loss, targets, order.rows[own]), **settings)
        other_predictions = scoring_predictions(other, trees)
        assert not np.array_equal(other.growth.rows.scores, member.growth.rows.scores), "the new label went unnoticed"
        in_statistics += not np.array_equal(other.bins[:, : place + 1], member.bins[:, : place + 1])
        in_statistics += not np.array_equal(other.bins[:, own], member.bins[:, own])
        in_predictions += not np.array_equal(other_predictions[:, own], predictions[:, own])
    return in_statistics, in_predictions


@pytest.mark.parametrize("effects", [False, True])
@pytest.mark.parametrize("name", PROBLEMS)
def test_no_row_sees_its_own_label(name, effects):
    assert leaks(PROBLEMS[name], effects=effects) == (0, 0)


@pytest.mark.parametrize("name", ["regression", "binary"])
def test_plain_boosting_fails_the_same_check(name):
    assert leaks(PROBLEMS[name], ordered=False) == (0, 5)


def test_an_in_sample_linear_model_fails_the_same_check():
    assert leaks(PROBLEMS["regression"], LearntInSample)[0] == 10


@pytest.mark.parametrize("name", ["regression", "binary"])
def test_in_sample_statistics_fail_the_same_check(name):
    in_statistics, in_predictions = leaks(PROBLEMS[name], InSample)
    assert in_statistics == 10
    assert in_predictions > 0


@pytest.mark.parametrize("name", ["by time", "by group"])
def test_no_cut_divides_a_block(name):
    loss, targets = PROBLEMS[name]
    plan, _ = plan_for(FRAME, Objective.of(loss, targets), targets, n_members=3)
    for order, _ in local_folds(plan, targets, len(targets)):
        labels = BLOCKS[order.rows]
        segments = [set(part) for part in np.split(labels, order.cuts)]
        assert sorted(order.rows) == list(range(len(BLOCKS)))
        assert all(segments)
        assert sum(map(len, segments)) == order.opens_block.sum() == len(set(BLOCKS))
        assert (name == "by time") == (np.diff(labels) >= 0).all()

"""The promise: with splits, priors and borders held fixed, changing a row's label changes neither its target
statistics nor any prediction from which its split-scoring residual is taken."""

from dataclasses import replace

import numpy as np
import pytest
from growing import bins_of, frame_and_score, grow, member_for, perform, segments_of

from ordboost.boosting.folds import member_orders
from ordboost.boosting.grower import leaf_steps
from ordboost.boosting.losses import Loss, log_loss, squared_error
from ordboost.boosting.problem import Problem
from ordboost.features.statistics import Signal
from ordboost.kernels import state

FRAME, SCORE = frame_and_score(400)
N_TREES = 6
BLOCKS = np.random.default_rng(3).integers(25, size=len(SCORE))
CLASSES = np.digitize(SCORE, [-0.5, 0.5])[:, None]
PROBLEMS = {
    "regression": Problem(squared_error(), SCORE[:, None], len(SCORE)),
    "binary": Problem(log_loss(2), CLASSES // 2, len(SCORE)),
    "multiclass": Problem(log_loss(3), CLASSES, len(SCORE)),
    "median": Problem(Loss("quantile", state.QUANTILE, "identity", 1, (0.5,)), SCORE[:, None], len(SCORE)),
    "by time": Problem(squared_error(), SCORE[:, None], len(SCORE), times=BLOCKS),
    "by group": Problem(log_loss(2), CLASSES // 2, len(SCORE), groups=BLOCKS),
}


class InSampleSignal(Signal):
    def ordered(self, measures, codes, n_levels, targets, order):
        sums = self.empty_sums(n_levels)
        np.add.at(sums, codes, targets)
        return measures.of_levels(sums)[:, codes]


def relabelled(problem, rows, signal_type=Signal):
    """The problem with other labels in `rows`, and its priors as they were."""
    targets, signal = problem.targets.copy(), problem.signal
    if problem.loss.name == "log_loss":
        targets[rows] = (targets[rows] + 1) % max(2, problem.loss.n_outputs)
    else:
        targets[rows] = np.where(targets[rows] > 0, -5, 5)
    shares = replace(problem, targets=targets)
    vars(shares)["units"] = problem.units
    mixed = signal.targets.copy()
    mixed[rows] = shares.signal.targets[rows]
    vars(shares)["signal"] = signal_type(mixed, signal.n_learning, signal.priors, signal.counted)
    return shares


def scoring_predictions(member, trees):
    """After each of these trees, the prediction that gives each row its tail residual: (trees, rows, outputs)."""
    roles, first = member.growth.sample.roles, member.growth.sample.first_model
    segments, seen = np.minimum(segments_of(member), 2), []
    models = first + roles[:, 2::4].argmax(axis=1)[segments]
    member.start_round(trees)
    for tree in range(N_TREES):
        perform(member, leaf_steps(member.problem.loss), range(tree, tree + 1))
        each = np.array([member.raw_scores(model, slice(None)) for model in range(state.MODELS)])
        seen.append(each[models, np.arange(len(models))])
    return np.array(seen)


def leaks(problem, signal_type=Signal, **settings):
    """How many of some tail rows see their own block's labels: in their statistics, and in their predictions."""
    settings["linear_leaves"] = not problem.loss.searches_line
    original = relabelled(problem, [], signal_type)
    trees = grow(member_for(FRAME, original, **settings), N_TREES)
    member = member_for(FRAME, original, **settings)
    predictions, order = scoring_predictions(member, trees), member.order
    blocks = np.cumsum(order.opens_block)
    in_statistics = in_predictions = 0
    for place in (order.cuts[0], order.cuts[1] - 1, order.cuts[1], order.cuts[1] + 30, order.cuts[2] - 1):
        own = blocks == blocks[place]
        other = member_for(FRAME, relabelled(problem, order.rows[own], signal_type), **settings)
        other_predictions = scoring_predictions(other, trees)
        assert not np.array_equal(other.growth.rows.scores, member.growth.rows.scores), "the new label went unnoticed"
        in_statistics += not np.array_equal(bins_of(other)[:, : place + 1], bins_of(member)[:, : place + 1])
        in_statistics += not np.array_equal(bins_of(other)[:, own], bins_of(member)[:, own])
        in_predictions += not np.array_equal(other_predictions[:, own], predictions[:, own])
    return in_statistics, in_predictions


@pytest.mark.parametrize("name", PROBLEMS)
def test_no_row_sees_its_own_label(name):
    assert leaks(PROBLEMS[name]) == (0, 0)


@pytest.mark.parametrize("name", ["regression", "binary"])
def test_plain_boosting_fails_the_same_check(name):
    assert leaks(PROBLEMS[name], ordered=False) == (0, 5)


@pytest.mark.parametrize("name", ["regression", "binary"])
def test_in_sample_statistics_fail_the_same_check(name):
    in_statistics, in_predictions = leaks(PROBLEMS[name], InSampleSignal)
    assert in_statistics == 10
    assert in_predictions > 0


@pytest.mark.parametrize("name", ["by time", "by group"])
def test_no_cut_divides_a_block(name):
    for order in member_orders(PROBLEMS[name], 3, True, np.random.default_rng(0)):
        labels = BLOCKS[order.rows]
        segments = [set(part) for part in np.split(labels, order.cuts)]
        assert sorted(order.rows) == list(range(len(BLOCKS)))
        assert all(segments)
        assert sum(map(len, segments)) == order.opens_block.sum() == len(set(BLOCKS))
        assert (name == "by time") == (np.diff(labels) >= 0).all()

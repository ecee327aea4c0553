"""A fit as plain values: what a plan can say, and that the defaults' plans are followed."""

import pickle
from dataclasses import FrozenInstanceError, replace

import numpy as np
import pandas as pd
import pytest
from growing import frame_and_score

from ordboost import OrdBoostClassifier, OrdBoostRegressor
from ordboost.boosting.assembly import assemble
from ordboost.boosting.folds import local_folds
from ordboost.boosting.local import LocalBackend
from ordboost.boosting.loop import boost
from ordboost.boosting.losses.regression import SquaredError
from ordboost.boosting.member import Member
from ordboost.boosting.plan import Stopping, Validation
from ordboost.dataset import Roles, Targets, read_dataset
from ordboost.features.encoding import parts_of
from ordboost.frames import open_source
from ordboost.planning.planner import plan_fit
from ordboost.planning.request import FitRequest

FRAME, SCORE = frame_and_score(900)
REQUEST = FitRequest(SquaredError(), effort="fast", n_members=2)


def planned(frame=FRAME, y=SCORE, **roles):
    dataset = read_dataset(frame, y, Roles(**roles))
    plan = plan_fit(dataset, REQUEST)
    return replace(plan, members=tuple(member for member in plan.members if member.weight)), dataset


def test_a_plan_is_immutable_and_no_larger_for_more_rows():
    X = np.random.default_rng(0).normal(size=(120_000, 3))
    small, large = (planned(X[:n_rows], X[:n_rows, 0] + X[::-1][:n_rows, 1])[0] for n_rows in (12_000, 120_000))
    assert len(pickle.dumps(large)) < min(2 * len(pickle.dumps(small)), 50_000)
    with pytest.raises(FrozenInstanceError):
        large.members[0].weight = 2


def test_a_table_without_its_stored_columns_gives_the_same_ones():
    plan, dataset = planned()
    parts = [part for spec in plan.features for part in parts_of(spec)]
    for part in parts:
        np.testing.assert_equal(dataset.table.storing([]).digits(part), dataset.table.digits(part))
    assert len(parts) > 8


def test_members_may_differ_and_are_scored_by_their_weighted_mean_on_common_rows():
    plan, dataset = planned(FRAME[["x0", "x1", "x2"]])
    first, second = plan.members
    first = replace(first, features=first.features[:1], weight=3 * second.weight)
    second = replace(second, features=second.features[1:], settings=replace(second.settings, max_depth=2), fold=0)
    plan = replace(plan, stopping=Stopping(8))
    runs = [boost(replace(plan, members=own), LocalBackend(dataset)) for own in [(first, second), (first,), (second,)]]
    np.testing.assert_array_equal(runs[0].scored_rows, runs[2].scored_rows)
    both, alone = assemble(runs[0]), assemble(runs[1])
    assert [member.weight for member in both.members] == [0.75, 0.25]
    assert both.forest.depths[:4].tolist() == [5, 2, 5, 2]

    def effect_of_x0(model):
        return np.diff(model.raw_scores(open_source(pd.DataFrame({"x0": [-1, 1], "x1": 0, "x2": 0})))[:, 0])

    assert effect_of_x0(both) == pytest.approx(0.75 * effect_of_x0(alone), rel=1e-5)
    assert effect_of_x0(alone) > 0.5
    np.testing.assert_allclose(runs[0].last_scores, 0.75 * runs[1].last_scores + 0.25 * runs[2].last_scores, atol=0.2)


@pytest.mark.parametrize("order_by", ["rows", "groups", "time"])
@pytest.mark.parametrize("hold_out", ["rows", "groups", "time"])
def test_order_and_hold_out_are_separate_choices(order_by, hold_out):
    day, customer = np.random.default_rng(0).integers([[40], [150]], size=(2, len(FRAME)))
    plan, dataset = planned(FRAME.assign(day=day, customer=customer), time_column="day", group_column="customer")
    plan = replace(plan, members=(replace(plan.members[0], order_by=order_by),), validation=Validation(hold_out))
    [fold] = local_folds(plan, dataset.targets, len(FRAME))
    training, held_out = fold.order.rows[: fold.order.n_training], fold.scored_rows
    assert len(held_out) == pytest.approx(len(FRAME) / 5, abs=25)
    assert (day[held_out].min() > day[training].max()) == (hold_out == "time")
    assert set(customer[held_out]).isdisjoint(customer[training]) == (hold_out == "groups")
    assert (np.diff(day[training]) >= 0).all() == (order_by == "time")
    assert (np.count_nonzero(np.diff(customer[training])) < 150) == (order_by == "groups")


def test_a_long_table_is_shuffled_throughout_and_alike_on_any_threads():
    (plan, _), targets = planned()[:2], Targets(np.zeros((n_rows := 700_001, 1)))
    one, other = (local_folds(plan, targets, n_rows, n_threads)[0].order.rows for n_threads in (1, 3))
    np.testing.assert_array_equal(one, other)
    np.testing.assert_array_equal(np.sort(one), np.arange(n_rows))
    for part in (one[:20_000], one[-20_000:], np.diff(one[:20_001]) % n_rows):
        assert np.histogram(part, 20, (0, n_rows))[0] == pytest.approx(np.full(20, 1000), abs=150)


@pytest.mark.parametrize("n_new", [50, 700])
def test_only_new_groups_are_scored_where_they_are_enough(n_new):
    X = pd.DataFrame({"day": np.arange(6000) // 100, "customer": np.arange(6000) % 700, "x": np.sin(np.arange(6000))})
    X.loc[6000 - n_new :, "customer"] += 1000
    plan, dataset = planned(X, X.x + np.cos(X.index**2), time_column="day", group_column="customer")
    scored = local_folds(plan, dataset.targets, len(X))[0].scored_rows
    assert sorted(scored) == list(range(6000 - (n_new if n_new > 500 else 1200), 6000))


@pytest.mark.parametrize("params", [{}, {"effort": "fast"}, {"effort": "best"}, {"boosting": "plain"}], ids=str)
def test_by_default_no_fit_or_pilot_scores_splits_on_rows_that_its_leaves_have_seen(monkeypatch, params):
    overlaps, start_round = set(), Member.start_round

    def watched(member, trees):
        bodies, tails = member.growth.sample.roles[:, 0::4], member.growth.sample.roles[:, 2::4]
        overlaps.add(bool((bodies * tails).any()))
        start_round(member, trees)

    monkeypatch.setattr(Member, "start_round", watched)
    OrdBoostClassifier(**params).fit(FRAME[:300], SCORE[:300] > 0)
    assert overlaps == {"boosting" in params}


def test_the_pilot_sets_the_length_depth_and_penalty():
    X = np.random.default_rng(0).uniform(-3, 3, size=(12_000, 4))
    smooth, noise = (
        np.sin(2 * X[:, :2]).prod(axis=1) + np.sin(X[:, 1:]).prod(axis=1),
        np.random.default_rng(1).normal(size=len(X)),
    )
    clean, noisy = (
        plan_fit(read_dataset(X, y, Roles()), FitRequest(SquaredError())) for y in (smooth, X[:, 0] + 5 * noise)
    )
    long, short = clean.members[0].settings, noisy.members[0].settings
    assert long.max_depth == 8 and short.max_depth <= 6
    assert long.reg_lambda < 2 < short.reg_lambda
    assert long.learning_rate * clean.stopping.max_trees > 3 * short.learning_rate * noisy.stopping.max_trees


def test_more_effort_buys_more_trees_and_a_lower_loss():
    frame = np.random.default_rng(0).normal(size=(5000, 5))
    score = np.sin(2 * frame[:, :3]).prod(axis=1) + np.sin(3 * frame[:, 3]) * np.tanh(frame[:, 4])
    fast, best = (OrdBoostRegressor(effort=effort).fit(frame[:2000], score[:2000]) for effort in ("fast", "best"))
    assert len(best.model_.forest) > 3 * len(fast.model_.forest)
    assert best.score(frame[2000:], score[2000:]) > fast.score(frame[2000:], score[2000:]) > 0.5


def test_the_score_rests_on_the_same_rows_for_any_number_of_members():
    X = np.random.default_rng(0).normal(size=(14_000, 3))
    y = X[:, 0] + np.random.default_rng(1).standard_t(3, len(X))  # other rows would give quite another loss
    models = [OrdBoostRegressor(effort="fast", n_members=count).fit(X, y) for count in (1, 2, 7)]
    assert [len(model.model_.members) for model in models] == [1, 2, 7]
    assert [model.held_out_["rows"] for model in models] == [5600] * 3
    assert np.ptp([model.best_score_ for model in models]) < 0.003 * models[0].best_score_


@pytest.mark.parametrize("lists", [[], [["a", "b"], ["b", "c", "code"]]])
def test_no_tree_reads_columns_that_may_not_interact(lists):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(3000, 4)), columns=list("abcd"))
    X = X.assign(code=rng.choice(list("klmnopqrstuv"), 3000), e=X.index % 40 == 0, f=X.index % 40 == 1)
    y = X.a * (X.b + X.c) + X.d * (X.code < "p") + 5 * (X.e + X.f) * X.a + X.c + 3 * X.e - 3 * X.f
    plan, dataset = planned(X, y, interaction_constraints=lists)
    model = assemble(boost(plan, LocalBackend(dataset)))
    read = {
        frozenset(X.columns[plan.schema.fields[field].column] for own in tree for field in model.features[own].fields)
        for tree in np.split(model.forest.splits[:, 0], model.forest.first_splits[1:-1])
    }
    assert all(len(own) <= 1 or any(own <= {*names} for names in lists) for own in read)
    assert (frozenset("ab") in read) == bool(lists) and {frozenset("e"), frozenset("f")} <= read

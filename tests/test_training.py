import itertools
import types

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.model_selection import KFold

import ordboost
from ordboost import OrdBoostClassifier, OrdBoostRegressor, cross_validate
from ordboost.boosting import loop
from ordboost.boosting.folds import Fold
from ordboost.boosting.local import LocalBackend, LocalMembers
from ordboost.boosting.losses.custom import CustomLoss
from ordboost.boosting.losses.ranking import LambdaMart
from ordboost.boosting.losses.regression import SquaredError
from ordboost.boosting.objective import Objective
from ordboost.boosting.plan import FitPlan, MemberPlan, Settings, Stopping, Validation
from ordboost.dataset import Targets
from ordboost.features.definitions import Binned
from ordboost.features.order import Order
from ordboost.features.specs import ColumnSpec, thresholds
from ordboost.planning import automatic, budget, fitting, warm
from ordboost.planning.marks import Overlap

QUICK = {"effort": "fast", "n_members": 1, "n_estimators": 30, "learning_rate": 0.2, "max_depth": 3}


def shops(n=600, seed=0):
    rng = np.random.default_rng(seed)
    shop, x = rng.integers(40, size=n), rng.normal(size=n)
    y = x + np.sin(shop**2) + 0.5 * rng.normal(size=n)
    return pd.DataFrame({"shop": [f"s{code}" for code in shop], "x": x, "noise": rng.normal(size=n)}), y


X, Y = shops()
NEW_X, NEW_Y = shops(seed=1)


def regressor(**params):
    return OrdBoostRegressor(**QUICK | params)


def error(model, X=NEW_X, y=NEW_Y):
    return metrics.root_mean_squared_error(y, model.predict(X))


@pytest.mark.parametrize(
    "params",
    [
        {"effort": "quick"},
        {"n_estimators": 0},
        {"n_estimators": 2.5},
        {"max_depth": 40},
        {"max_depth": True},
        {"learning_rate": float("nan")},
        {"subsample": 0},
        {"max_bins": 256},
        {"reg_lambda": -1},
        {"n_jobs": 0},
        {"loss": "rmse"},
        {"quantiles": [0.9, 0.1], "loss": "quantile"},
        {"quantiles": 0.5},
        {"tweedie_power": 3, "loss": "tweedie"},
        {"monotone_constraints": {"x": 2}},
        {"monotone_constraints": {"absent": 1}},
        {"monotone_constraints": {"shop": 1}},
        {"monotone_constraints": [1]},
        {"time_column": "absent"},
    ],
    ids=str,
)
def test_a_bad_parameter_is_named(params):
    with pytest.raises(ValueError, match=next(iter(params))):
        regressor(**params).fit(X, Y)


def test_columns_with_a_role_are_not_features():
    frame = X.assign(y=Y, w=1.0, customer=np.arange(len(X)) // 3, day=np.arange(len(X)) // 20)
    model = regressor(group_column="customer", time_column="day").fit(frame, "y", "w")
    kinds = dict(model.schema_[["column", "kind"]].to_numpy())
    assert kinds == {"shop": "categorical", "x": "numeric", "noise": "numeric", "customer": "ignore", "day": "numeric"}
    assert model.score(frame.drop(columns=["customer", "w"]), "y") > 0.6


def test_only_the_ratios_of_weights_matter_and_zero_drops_a_row():
    weights = np.arange(len(X)) % 3.0
    kept = weights > 0
    spoilt = X.assign(x=X.x.astype(object).where(kept, "unknown"))
    dropped = regressor().fit(X[kept], Y[kept], weights[kept] * 2.0**900)
    np.testing.assert_array_equal(regressor().fit(spoilt, Y, weights).predict(X), dropped.predict(X))


def test_class_weight_is_a_weight_on_rows():
    y = np.where(Y > 1.5, "rare", "usual")
    weights = np.where(y == "rare", 4, 1)
    by_rows = OrdBoostClassifier(**QUICK).fit(X, y, weights).predict_proba(X)
    np.testing.assert_allclose(
        OrdBoostClassifier(class_weight={"rare": 4}, **QUICK).fit(X, y).predict_proba(X), by_rows
    )
    blind = OrdBoostClassifier(class_weight="balanced", **QUICK).fit(X[["noise"]] * 0, y)
    np.testing.assert_allclose(blind.predict_proba_one({"noise": 0}), 0.5, atol=1e-4)
    with pytest.raises(ValueError, match="'Rare'"):
        OrdBoostClassifier(class_weight={"Rare": 4}).fit(X, y)


def test_early_stopping_keeps_the_best_tree_and_curves_match_the_stages():
    model = regressor(n_estimators=500, n_members=2, early_stopping_rounds=5, eval_metric=["mae", "r2"])
    model.set_params(column_types={"shop": "ignore"})  # every stage has a level's final effect
    curves = model.fit(X, Y, eval_set=[(NEW_X, NEW_Y)]).evals_result_
    assert model.n_estimators_ == np.argmin(curves["mae"]) == curves["trees"][-1] - 5
    staged = [metrics.r2_score(NEW_Y, own) for own in model.staged_predict(NEW_X)]
    np.testing.assert_allclose(staged, curves["r2"][1:-5], atol=1e-5)
    assert model.best_score_ == pytest.approx(metrics.mean_absolute_error(NEW_Y, model.predict(NEW_X)), rel=1e-5)


def test_an_eval_sets_labels_never_reach_the_trees():
    honest, poisoned = (regressor().fit(X, Y, eval_set=(NEW_X, y)) for y in (NEW_Y, -9 * NEW_Y))
    np.testing.assert_array_equal(honest.predict(X), poisoned.predict(X))


def test_a_tree_count_is_exact_and_claims_no_score():
    model = regressor().fit(X, Y)
    assert (model.n_estimators_, model.best_score_, model.evals_result_) == (30, None, {})
    with pytest.warns(UserWarning, match="eval_metric"):
        regressor(eval_metric="mae").fit(X, Y)


def test_every_form_of_metric_gives_the_same_score():
    y, new_y = np.where(Y > 0, "up", "down"), np.where(NEW_Y > 0, "up", "down")
    forms = ["auc", "roc_auc", metrics.get_scorer("roc_auc"), lambda y, p: metrics.roc_auc_score(y, p)]
    model = OrdBoostClassifier(eval_metric=forms, **QUICK | {"n_estimators": 3}).fit(X, y, eval_set=(NEW_X, new_y))
    ends = [curve[-1] for name, curve in model.evals_result_.items() if name != "trees"]
    assert ends == pytest.approx([metrics.roc_auc_score(new_y, model.decision_function(NEW_X))] * 4, abs=1e-4)
    with pytest.raises(ValueError, match="Did you mean 'accuracy'"):
        OrdBoostClassifier(eval_metric="acuracy").fit(X, y)
    with pytest.raises(ValueError, match="eval_set has the class 'flat'"):
        OrdBoostClassifier().fit(X, y, eval_set=(X[:2], ["up", "flat"]))


def test_a_callback_sees_every_tree_and_can_stop(capsys):
    seen = []
    callbacks = [lambda progress: progress.n_trees == 7, seen.append]
    model = regressor(verbose=True).fit(X, Y, eval_set=(NEW_X, NEW_Y), callbacks=callbacks)
    assert [progress.n_trees for progress in seen] == [1, 2, 3, 4, 5, 6, 7]
    assert seen[-1].scores == {"rmse": pytest.approx(error(model), rel=1e-5)}
    assert "rmse" in capsys.readouterr().err


@pytest.mark.parametrize("params", [{}, {"loss": "absolute_error"}, {"n_estimators": None, "max_depth": 6}], ids=str)
def test_monotone_constraints_hold_for_every_input(params):
    y = np.sin(3 * X.x) * (1 + X.noise) + Y
    gappy = X.assign(x=X.x.mask(X.index % 9 == 0))
    model = regressor(monotone_constraints={"x": 1, "noise": -1}, **params).fit(gappy, y)
    values = [-1e9, *np.linspace(-3, 3, 25), 1e9]
    grid = pd.DataFrame(itertools.product(["s1", "s2", "new"], values, values), columns=X.columns)
    predicted = model.predict(grid).reshape(3, 27, 27)
    assert np.diff(predicted, axis=1).min() >= 0 >= np.diff(predicted, axis=2).max()
    assert np.ptp(predicted, axis=1).min() > 1


def test_penalties_shrink_and_min_split_gain_prunes():
    X = shops()[0][["x", "noise"]]
    spread = regressor().fit(X, Y).predict(X).std()
    assert regressor(reg_lambda=1e4).fit(X, Y).predict(X).std() < spread / 3
    assert regressor(reg_alpha=1e4).fit(X, Y).predict(X).std() < 1e-9
    levels = [regressor(min_split_gain=gain).fit(X, Y).model_.forest.depths.sum() for gain in (0, 2, 1e9)]
    assert levels[0] > levels[1] > levels[2] == 0


def test_a_loaded_estimator_is_the_one_saved(tmp_path):
    y = np.digitize(Y, [0, 1])
    model = OrdBoostClassifier(class_weight={2: 3.0}, monotone_constraints=[0, 0, 0], effort="fast").fit(X, y)
    model.save(tmp_path / "model")
    loaded = ordboost.load(tmp_path / "model")
    assert (loaded.get_params(), loaded.settings_) == (model.get_params(), model.settings_)
    assert (loaded.held_out_, loaded.evals_result_) == (model.held_out_, model.evals_result_)
    np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))


def test_a_loaded_custom_loss_predicts_but_is_not_refitted_as_another(tmp_path):
    regressor(loss=lambda y, s: (s - y, 1)).fit(X, Y).save(tmp_path / "model")
    loaded = ordboost.load(tmp_path / "model")
    assert error(loaded) < 0.8
    with pytest.raises(ValueError, match="<function <lambda>>"):
        loaded.fit(X, Y)


def test_a_warm_start_after_load_keeps_the_trees_and_catches_up(tmp_path):
    first = regressor(n_estimators=2, max_depth=1).fit(X, Y)  # too short to use the shops, whose names it forgets
    first.save(tmp_path / "model")
    model = ordboost.load(tmp_path / "model").set_params(warm_start=True, n_estimators=30, max_depth=3).fit(X, Y)
    assert model.n_estimators_ == 30
    np.testing.assert_allclose(list(model.staged_predict(X))[1], first.predict(X), atol=1e-6)
    assert error(model) < 1.05 * error(regressor().fit(X, Y))
    for change in ({"n_estimators": 29}, {"n_estimators": 40, "loss": "huber"}):
        with pytest.raises(ValueError, match="warm start"):
            model.set_params(**change).fit(X, Y)
    assert model.n_estimators_ == 30


def test_a_warm_start_on_new_rows_corrects_the_earlier_trees():
    model = regressor(warm_start=True).fit(X, Y).set_params(n_estimators=80).fit(NEW_X, -NEW_Y)
    assert error(model, X, -Y) < 0.9


def test_a_warm_start_does_not_see_labels_through_the_earlier_trees(monkeypatch):
    """The earlier trees have memorised pure noise. Their splits stay, but their leaves must not."""
    rng = np.random.default_rng(5)
    X, y = rng.normal(size=(400, 6)), rng.normal(size=400)

    def first_held_out_error():
        model = regressor(boosting="plain", max_depth=7, learning_rate=0.5, reg_lambda=0.1, warm_start=True).fit(X, y)
        model.set_params(n_estimators=None, n_members=5)  # so that every row is held out
        seen = []
        model.fit(X[::-1], y[::-1], callbacks=[seen.append])
        return seen[0].scores["rmse"]

    assert first_held_out_error() > 0.8
    monkeypatch.setattr(warm, "overlap", lambda *args: Overlap(False, True))
    assert first_held_out_error() < 0.5


def interrupt(*args, **kwargs):
    raise KeyboardInterrupt


@pytest.mark.parametrize("after_trees", [1, 25])
def test_ctrl_c_leaves_the_best_model_so_far(after_trees):
    model = OrdBoostRegressor(effort="fast", learning_rate=0.15)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, Y, callbacks=lambda progress: progress.n_trees == after_trees and interrupt())
    assert error(model) < 0.75  # one tree alone leaves over 1.1, so there the pilot stands in


def test_ctrl_c_before_the_real_fit_leaves_the_pilot_or_the_earlier_model(monkeypatch):
    model = OrdBoostRegressor(effort="fast")
    monkeypatch.setattr(LocalBackend, "start", interrupt)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, Y)
    assert error(model) < 0.75
    earlier = model.model_
    with pytest.raises(KeyboardInterrupt):
        model.set_params(warm_start=True).fit(X, Y)
    assert model.model_ is earlier


def test_a_time_limit_is_kept_by_a_cheaper_plan(monkeypatch):
    """The clock is a stand-in, on which each member's tree takes a second."""
    clock, grow = types.SimpleNamespace(now=0.0), LocalMembers.grow

    def grow_slowly(members, rounds):
        clock.now += sum(len(trees.depths) for trees in rounds)
        return grow(members, rounds)

    monkeypatch.setattr(LocalMembers, "grow", grow_slowly)
    for module in (loop, budget, ordboost.estimators.base):
        monkeypatch.setattr(module, "time", types.SimpleNamespace(monotonic=lambda: clock.now))
    free = OrdBoostRegressor().fit(X, Y)
    limit, clock.now = clock.now / 5, 0.0
    hurried = OrdBoostRegressor(time_limit=limit).fit(X, Y)
    assert clock.now <= limit
    assert hurried.settings_["learning_rate"] > free.settings_["learning_rate"]
    assert error(hurried) < 1.1 * error(free)


def test_cross_validation_scores_its_out_of_fold_predictions():
    y = np.where(Y > 0, "up", "down").astype(object)
    y[0] = "lone"
    result = cross_validate(
        OrdBoostClassifier(effort="fast"), X.assign(y=y), "y", cv=3, metrics=["accuracy", "log_loss"]
    )
    assert result.scheme == "stratified"
    np.testing.assert_allclose(result.responses.sum(axis=1), 1)
    for fold in range(3):
        rows = result.folds == fold
        assert result.scores.accuracy[fold] == pytest.approx(np.mean(result.predictions[rows] == y[rows]))
        assert (y[rows] == "up").sum() == pytest.approx((y == "up").sum() / 3, abs=1)
        assert result.estimators[fold].model_.record.n_rows == (~rows).sum()
    assert set(result.curves) == {"fold", "trees", "log_loss"}


def test_cross_validation_respects_groups_time_and_splitters():
    grouped = cross_validate(regressor(group_column="shop"), X, Y, cv=3)
    assert pd.Series(grouped.folds).groupby(X.shop).nunique().max() == 1
    day = np.arange(len(X)) % 12
    timed = cross_validate(regressor(time_column="day"), X.assign(day=day), Y, cv=3)
    assert timed.folds.tolist() == (day // 3 - 1).tolist()
    assert np.isnan(timed.predictions).tolist() == (day < 3).tolist()
    assert [own.model_.record.n_rows for own in timed.estimators] == [150, 300, 450]
    given = cross_validate(regressor(), X, Y, cv=KFold(2))
    assert given.scores.rmse[1] == pytest.approx(error(regressor().fit(X[:300], Y[:300]), X[300:], Y[300:]))


@pytest.mark.parametrize("ranks", [False, True])
def test_given_derivatives_keep_a_label_from_its_own_residual(ranks):
    """With one split to choose from, a tail row's supporting model must not move when that row's label does."""
    groups, order = np.arange(60) // 6, Order(np.arange(60), np.arange(60) % 6 == 0, (18, 36, 60))
    only_split = MemberPlan((ColumnSpec(Binned((0,), np.zeros(1)), thresholds(3)),), Settings(0.3, max_depth=1))
    y = np.arange(60) % 2 * 2.0
    first = Targets(y[:, None], groups=groups)
    loss = LambdaMart() if ranks else CustomLoss(lambda y, s: (s - y, 1), SquaredError(), first)
    plan = FitPlan(None, Objective.of(loss, first), (only_split,), Validation("nothing"), Stopping(5))

    def scores(y):
        members = LocalMembers(plan, Targets(y[:, None], groups=groups), [Fold(order, slice(None))], 1)
        members.members[0].bins[:] = 1 + np.arange(60) % 2
        loop.grow(plan, members, loop.Control())
        return [members.members[0].raw_scores(model, slice(None))[41, 0] for model in (1, 2)]

    before, after = scores(y), scores(np.where(np.arange(60) == 41, 0, y))
    assert before[0] == after[0]
    assert before[1] != after[1]


@pytest.mark.parametrize("loss", ["squared_error", "quantile"])
def test_a_constant_target_is_predicted_and_an_absurd_scale_refused(loss):
    model = OrdBoostRegressor(loss=loss, intervals=True, effort="fast").fit(X, np.full(len(X), 3.0))
    np.testing.assert_allclose(model.predict_interval(X), 3)
    with pytest.raises(ValueError, match="Rescale"):
        model.fit(X, Y * 1e200)


def test_named_metrics_take_any_labels_and_absent_classes():
    y = np.where(Y > 0, "up", "down")
    model = OrdBoostClassifier(eval_metric="f1", **QUICK | {"n_estimators": 3}).fit(X, y, eval_set=(X, y))
    assert model.best_score_ == pytest.approx(metrics.f1_score(y, model.predict(X), pos_label="up"))
    assert model.set_params(eval_metric="auc").fit(X, np.where(Y > 2, "way up", y), eval_set=(X, y)).best_score_ > 0.8


def test_a_pilot_on_a_sample_can_stand_in_and_get_intervals(monkeypatch):
    def without_time(plan, backend, control):
        return loop.boost(plan, backend, loop.Control(deadline=0))

    monkeypatch.setattr(automatic, "pilot_size", lambda *args: 1000)
    monkeypatch.setattr(fitting, "boost", without_time)
    model = OrdBoostRegressor(intervals=True, effort="fast").fit(*shops(3000))
    assert error(model) < 0.75
    assert np.diff(model.predict_interval(NEW_X)).mean() < 2.6  # errors taken from the wrong rows would give over 5

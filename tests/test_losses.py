import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from ordboost import OrdBoostClassifier, OrdBoostRanker, OrdBoostRegressor
from ordboost.boosting import workspace
from ordboost.boosting.losses import ranking
from ordboost.boosting.losses.classification import Logistic, Softmax
from ordboost.boosting.losses.regression import AbsoluteError, Huber, Quantile, SquaredError, Tweedie
from ordboost.boosting.objective import Objective
from ordboost.dataset import Targets
from ordboost.features.order import Order
from ordboost.kernels.derivatives import derive_rows
from ordboost.kernels.state import MODELS

QUICK = {"effort": "fast", "n_members": 1, "n_estimators": 60, "learning_rate": 0.2, "max_depth": 3}
N = 40
pytestmark = pytest.mark.filterwarnings("ignore:The column .* gives away")


def draw(seed=0):
    return np.random.default_rng(seed)


LOSSES = {
    "squared": (SquaredError(2), draw().normal(50, 10, (N, 2))),
    "binary": (Logistic(), draw().integers(2, size=(N, 1))),
    "softmax": (Softmax(5), np.arange(N)[:, None] % 5),
    "multilabel": (Logistic(3), draw().integers(2, size=(N, 3))),
    "absolute": (AbsoluteError(2), draw().normal(size=(N, 2))),
    "huber": (Huber(7.0, 2), draw().normal(0, [5, 20], (N, 2))),
    "quantiles": (Quantile((0.1, 0.3, 0.5, 0.7, 0.9)), draw().normal(0, 3, (N, 1))),
    "poisson": (Tweedie(1.0), draw().poisson(3, (N, 1)).astype(float)),
    "tweedie": (Tweedie(1.4), draw().poisson(1, (N, 1)) * 30.0),
    "gamma": (Tweedie(2.0), draw().gamma(2, 100, (N, 1))),
}


@pytest.mark.parametrize(("loss", "targets"), LOSSES.values(), ids=LOSSES)
def test_kernel_derivatives_match_finite_differences(loss, targets):
    weights = draw(1).uniform(0.5, 1.5, N)
    objective = Objective.of(loss, known := Targets(targets, weights))
    rows = workspace.rows_of(objective, known, Order(np.arange(N), np.ones(N, bool), (10, 20, N)), 1, 1.0)

    def by_row(flat):
        return flat.reshape(-1, rows.width // MODELS, MODELS)[:N, : loss.n_outputs]

    by_row(rows.scores)[:] += draw(2).normal(0, 0.5, (N, loss.n_outputs, MODELS))
    derivatives = np.zeros((2, len(rows.scores)), np.float32)
    derive_rows(rows, 0, N, derivatives)
    for output, model in np.ndindex(loss.n_outputs, MODELS):
        raw = objective.units.raw(by_row(rows.scores)[..., model])
        step = 1e-4 * objective.units.scale * (np.arange(loss.n_outputs) == output)
        below, at, above = (loss.of_rows(targets, raw + k * step).sum(axis=1) * weights for k in (-1, 0, 1))
        slope, curve = (above - below) / 2e-4, (above - 2 * at + below) / 1e-8
        gradient, hessian = (by_row(flat)[:, output, model] for flat in derivatives)
        unit = {  # the kernels' loss is the quoted one in their own units
            "squared_error": objective.units.scale[output] ** 2,
            "huber": objective.units.scale[output] ** 2,
        }.get(loss.name, objective.units.scale[output])
        if loss.link == "exp":
            unit = np.exp(objective.units.centre[output] * (2 - loss.power))
        np.testing.assert_allclose(-gradient, slope / unit, rtol=1e-3, atol=1e-4)
        if not loss.searches_line:
            np.testing.assert_allclose(hessian, curve / unit, rtol=1e-3, atol=1e-4)


def test_lambda_gradients_match_finite_differences_of_the_pair_loss(monkeypatch):
    relevance, scores = draw().integers(4, size=12).astype(float), draw(1).normal(size=12)
    gains, discounts = 2**relevance - 1, 1 / np.log2(np.argsort(np.argsort(-scores)) + 2)
    swaps = np.maximum(gains[:, None] - gains, 0) * np.abs(discounts[:, None] - discounts)

    def pair_loss(own):
        return (swaps * np.log1p(np.exp(own - own[:, None]))).sum()

    below, above = (np.array([pair_loss(scores + step) for step in k * np.eye(12)]) for k in (-1e-4, 1e-4))
    monkeypatch.setattr(ranking, "_NOISE", 0)
    derive = ranking.LambdaMart().derivatives(Targets(relevance[:, None], groups=np.zeros(12, int)), 0)
    gradients, hessians = (own[:, 0] for own in derive(scores[:, None]))
    ratios = np.concatenate(
        [(below - above) / 2e-4 / gradients, (above - 2 * pair_loss(scores) + below) / 1e-8 / hessians]
    )
    assert ratios[0] > 0
    np.testing.assert_allclose(ratios, ratios[0], rtol=1e-3)  # one factor for the group


def test_a_groups_gradients_ignore_other_groups():
    relevance, scores, groups = draw().integers(4, size=30) * 1.0, draw(1).normal(size=(30, 1)), np.arange(30) // 10

    def gradients(grades):
        return ranking.LambdaMart().derivatives(Targets(grades[:, None], groups=groups), 0)(scores)[0][:, 0]

    changed = gradients(np.where(groups == 1, 3 - relevance, relevance)) != gradients(relevance)
    assert changed.tolist() == (groups == 1).tolist()


def test_ndcg_agrees_with_scikit_learn_even_on_ties():
    relevance, scores = draw().integers(4, size=(6, 15)), draw(1).integers(5, size=(6, 15))
    order = draw(2).permutation(90)
    ours = ranking.ndcg(Targets(relevance.reshape(-1, 1), groups=np.arange(90) // 15)[order], scores.ravel()[order])
    assert ours == pytest.approx(metrics.ndcg_score(2.0**relevance - 1, scores, k=10))


@pytest.fixture(scope="module")
def X():
    return pd.DataFrame({"x": draw().uniform(size=2000), "kind": draw(1).choice(["a", "b"], 2000)})


def test_quantiles_are_calibrated_and_never_cross(X):
    y = 10 * X.x + draw(2).normal(size=len(X)) * np.where(X.kind == "a", 0.05, 3)
    predicted = OrdBoostRegressor(loss="quantile", quantiles=[0.1, 0.5, 0.9], **QUICK).fit(X, y).predict(X)
    assert (np.diff(predicted, axis=1) >= 0).all()
    np.testing.assert_allclose((y.to_numpy()[:, None] < predicted).mean(axis=0), [0.1, 0.5, 0.9], atol=0.03)
    widths = predicted[:, 2] - predicted[:, 0]
    assert widths[X.kind == "b"].mean() > 5 * widths[X.kind == "a"].mean()


@pytest.mark.parametrize("loss", ["absolute_error", "huber"])
@pytest.mark.parametrize("outlier", [1e3, 1e9])
def test_robust_losses_ignore_outliers(X, loss, outlier):
    y = np.where(draw(2).random(len(X)) < 0.03, outlier, 10 * X.x)
    assert np.abs(OrdBoostRegressor(loss=loss, **QUICK).fit(X, y).predict(X) - 10 * X.x).mean() < 0.3


@pytest.mark.parametrize("loss", ["poisson", "tweedie", "gamma"])
def test_an_offset_scales_the_prediction(X, loss):
    exposure, rate = draw(2).uniform(1, 30, len(X)), np.where(X.kind == "a", 2, 6)
    frame = X.assign(log_exposure=np.log(exposure))
    y = np.maximum(draw(3).poisson(rate * exposure), 0.5)
    model = OrdBoostRegressor(loss=loss, offset_column="log_exposure", **QUICK).fit(frame, y)
    assert np.median(np.abs(model.predict(frame) / (rate * exposure) - 1)) < 0.03
    np.testing.assert_allclose(model.predict(frame.assign(log_exposure=np.log(2 * exposure))), 2 * model.predict(frame))
    assert model.predict_one(frame.iloc[0].to_dict()) == pytest.approx(model.predict(frame)[0])
    with pytest.raises(ValueError, match="log_exposure"):
        model.predict(X)


def test_several_targets_by_name_keep_their_own_scales(X):
    frame = X.assign(small=X.x / 1000, large=1e6 * (X.kind == "a"))
    model = OrdBoostRegressor(**QUICK).fit(frame, ["small", "large"])
    assert list(model.feature_names_in_) == ["x", "kind"]
    assert metrics.r2_score(frame[["small", "large"]], model.predict(X), multioutput="raw_values").min() > 0.98


def test_multilabel(X):
    y = np.column_stack([X.x > 0.5, X.kind == "a"])
    model = OrdBoostClassifier(eval_metric=["auc", "f1_macro"], **QUICK).fit(X, y, eval_set=(X[:200], y[:200]))
    assert model.predict(X).dtype == bool
    assert model.score(X, y) > 0.97
    assert model.best_score_ == pytest.approx(metrics.roc_auc_score(y[:200], model.predict_proba(X[:200])))


def softmax_derivatives(y, scores):
    chances = np.exp(scores) / np.exp(scores).sum(axis=1, keepdims=True)
    return chances - np.eye(3)[y], chances * (1 - chances)


def test_custom_losses_match_their_built_in_twins(X):
    y = 1000 + 10 * X.x + draw(2).normal(size=len(X))
    twins = [OrdBoostRegressor(loss=loss, **QUICK).fit(X, y) for loss in ("squared_error", lambda y, s: (s - y, 1))]
    assert np.abs(twins[0].predict(X) - twins[1].predict(X)).mean() < 0.15
    grades = np.digitize(y, [1003, 1006])
    twins = [OrdBoostClassifier(loss=loss, **QUICK).fit(X, grades) for loss in ("log_loss", softmax_derivatives)]
    assert np.abs(twins[0].predict_proba(X) - twins[1].predict_proba(X)).mean() < 0.02


def test_a_custom_loss_stops_by_its_own_value_on_its_own_scale(X):
    y = draw(2).poisson(1000 * (1 + X.x))
    model = OrdBoostRegressor(loss=lambda y, s: (np.exp(s) - y, np.exp(s)), effort="fast").fit(X, y)
    assert np.abs(np.exp(model.predict(X)) / (1000 * (1 + X.x)) - 1).mean() < 0.01
    assert model.evals_result_["custom_loss"][0] == pytest.approx(1)


@pytest.mark.parametrize(
    ("loss", "fault"),
    [
        (lambda y, s: s - y, "must return"),
        (lambda y, s: (s[:5], 1), "shape"),
        (lambda y, s: (s * np.nan, 1), "NaN"),
        (lambda y, s: (s - y, 0), "never positive"),
        (lambda y, s: (y - s, 1), "no minimum"),
    ],
)
def test_a_faulty_custom_loss_is_named(X, loss, fault):
    with pytest.raises((TypeError, ValueError), match=fault):
        OrdBoostRegressor(loss=loss, **QUICK).fit(X, X.x)


def test_the_ranker_learns_the_order_within_scattered_groups(X):
    query = draw(2).integers(150, size=len(X))
    frame = X.assign(query=query.astype(str), relevance=np.digitize(X.x + (X.kind == "a"), [0.6, 1.2, 1.8]))
    train, test = frame[query < 100], frame[query >= 100]
    model = OrdBoostRanker(group_column="query", effort="fast").fit(train, "relevance", eval_set=test)
    assert model.score(test, "relevance") > 0.98
    assert model.held_out_["metric"] == "ndcg@10"
    assert model.predict(X).shape == (len(X),)
    with pytest.raises(ValueError, match="group_column"):
        OrdBoostRanker().fit(train, "relevance")
    with pytest.raises(ValueError, match="Relevance"):
        OrdBoostRanker(group_column="query").fit(train, -train.relevance)


@pytest.mark.parametrize("n_estimators", [None, 60])
def test_intervals_cover_and_widen_with_the_noise(X, n_estimators):
    noisy = (X.kind == "b").to_numpy()
    y, fresh = (10 * X.x + draw(seed).normal(size=len(X)) * np.where(noisy, 3, 0.5) for seed in (2, 3))
    model = OrdBoostRegressor(intervals=True, effort="fast", n_estimators=n_estimators).fit(X, y)
    for coverage in (0.5, 0.9):
        lower, upper = model.predict_interval(X, coverage).T
        covered = fresh.between(lower, upper)
        assert covered.mean() == pytest.approx(coverage, abs=0.04)
        assert covered[noisy].mean() == pytest.approx(coverage, abs=0.08)  # one width for all would miss by 0.1 or more
    assert (upper - lower)[noisy].mean() > 4 * (upper - lower)[~noisy].mean()
    for coverage in (90, 0.999999):
        with pytest.raises(ValueError, match="coverage"):
            model.predict_interval(X, coverage)

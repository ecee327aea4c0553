"""Copies and a customer's rows stay together undeclared, and rows that are merely equal do not."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.metrics import log_loss, roc_auc_score

import ordboost
from ordboost import OrdBoostClassifier, OrdBoostRegressor, cross_validate
from ordboost.dataset import Roles, read_dataset

QUICK = {"effort": "fast", "n_jobs": 1}


def numbers(rng, n_rows, names="abcd"):
    return pd.DataFrame(rng.normal(size=(n_rows, len(names))), columns=list(names))


def levels(rng, n_rows, n_columns, n_levels):
    codes = rng.integers(n_levels, size=(n_rows, n_columns))
    return pd.DataFrame(codes).add_prefix("c").map("v{}".format), np.sin(codes[:, :3] * 2.0).sum(axis=1)


def named(codes):
    return [f"k{code}" for code in codes]


def coin(rng, log_odds):
    return rng.logistic(size=len(log_odds)) < np.asarray(log_odds)


def noisy(rng, signal, size=1.0):
    return np.asarray(signal) + rng.normal(0, size, len(signal))


def read(X, y, *more, **roles):
    return read_dataset(X, y, Roles("regression" if y.dtype.kind == "f" else "classification", **roles), *more)


def same_partition(one, other):
    return len(set(one)) == len(set(other)) == len(set(zip(one, other, strict=True)))


def repeated(X, y, times):
    """The table, its targets, and the row or customer that each row came from."""
    origins = np.repeat(np.arange(len(y)), times)
    return X.iloc[origins].reset_index(drop=True), y[origins], origins


def loaded_twice(rng):
    return repeated(X := numbers(rng, 1500), noisy(rng, X.a), 2)


def a_tenth_loaded_twice(rng):
    return repeated(X := numbers(rng, 3000), coin(rng, X.a), 1 + (np.arange(3000) < 300))


def copies_with_their_own_stamps(rng):
    X, y, origins = loaded_twice(rng)
    loaded = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(3000) % 2, "D")
    return X.assign(row=np.arange(3000), uuid=named(range(3000)), loaded=loaded), y, origins


def copies_with_gaps(rng):
    X = numbers(rng, 1500, "abcdefgh")
    return repeated(X.mask(rng.random(X.shape) < 0.1), noisy(rng, X.a), 3)


def oversampled_a_hundredfold(rng):
    y = coin(rng, (X := numbers(rng, 3000)).a - 5)
    return repeated(X, y, np.where(y, 100, 1))


def oversampled_classes(rng):
    y = np.digitize(noisy(rng, (X := numbers(rng, 2000)).a), [1, 2])
    return repeated(X, y, 1 + rng.poisson(3 * y))


def categories_in_two_batches(rng):
    X, signal = levels(rng, 1500, 14, 5)
    X, y, origins = repeated(X, coin(rng, signal), 2)
    return X.assign(batch=named(np.arange(3000) % 2)), y, origins


def few_categories_and_a_continuous_target(rng):
    X, signal = levels(rng, 1500, 4, 5)
    return repeated(X, noisy(rng, signal), 2)


def customers(rng, X, y):
    X, y, origins = repeated(X, y, rng.geometric(0.12, len(y)))
    varying = {"visit": rng.normal(size=len(y)), "weekday": rng.integers(7, size=len(y))}
    return X.assign(**varying, refund=rng.random(len(y)) < 0.05), y, origins


def unnamed_customers(rng):
    return customers(rng, X := numbers(rng, 400), coin(rng, X.a))


def customers_of_categories(rng):
    X, signal = levels(rng, 400, 10, 8)
    return customers(rng, X, coin(rng, signal))


def customers_whose_targets_vary(rng):
    X, y, origins = customers(rng, X := numbers(rng, 400), noisy(rng, X.a))
    return X, noisy(rng, y, 0.5), origins


def named_customers(rng):
    return customers(rng, pd.DataFrame({"customer": named(range(400))}), coin(rng, np.zeros(400)))


def a_hundred_rows_for_each_name(rng):
    X, y, origins = repeated(pd.DataFrame({"customer": named(range(250))}), coin(rng, np.zeros(250)), 100)
    return X.assign(visit=rng.normal(size=len(y))), y, origins


def few_customers_with_many_rows(rng):
    X, y, origins = repeated(X := numbers(rng, 80), coin(rng, X.a), 100)
    return X.assign(visit=rng.normal(size=len(y))), y, origins


def numbered_customers(rng):
    return customers(rng, pd.DataFrame({"customer": 10**9 + np.arange(400)}), rng.normal(size=400))


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize(
    "make",
    [
        loaded_twice,
        a_tenth_loaded_twice,
        copies_with_their_own_stamps,
        copies_with_gaps,
        oversampled_a_hundredfold,
        oversampled_classes,
        categories_in_two_batches,
        few_categories_and_a_continuous_target,
        unnamed_customers,
        customers_of_categories,
        customers_whose_targets_vary,
        named_customers,
        numbered_customers,
        a_hundred_rows_for_each_name,
        few_customers_with_many_rows,
    ],
)
def test_the_groups_are_the_true_ones(make, shuffled):
    X, y, origins = make(rng := np.random.default_rng(0))
    order = rng.permutation(len(y)) if shuffled else np.argsort(y, kind="stable")
    dataset = read(X.iloc[order], y[order])
    assert dataset.found_groups and same_partition(dataset.targets.groups, origins[order])


def twins_by_chance(rng):
    X, signal = levels(rng, 4000, 5, 5)
    return X, coin(rng, signal)


def twins_by_chance_with_a_continuous_target(rng):
    X, signal = levels(rng, 4000, 5, 5)
    return X, noisy(rng, signal)


def parity(rng):
    """Twins always agree and neighbours never do, but there are no more twins than chance gives."""
    bits = rng.integers(2, size=(3000, 11))
    return bits, bits.sum(axis=1) % 2


def a_function_of_the_cell(rng):
    cells = rng.integers(40, size=(3000, 2))
    return cells, rng.normal(size=(40, 40))[tuple(cells.T)]


def dependent_columns(rng):
    """Far more twins than independence gives, whose targets are their own."""
    X = (rng.normal(size=(4000, 1)) * 4 + rng.normal(size=(4000, 6)) * 0.5).round()
    return X, coin(rng, X[:, 0] / 2)


def a_rare_class(rng):
    shop = rng.integers(800, size=4000)
    return numbers(rng, 4000).assign(shop=named(shop)), rng.random(4000) < 0.01


def a_curve_on_a_grid(rng):
    step = rng.integers(600, size=3000)
    return numbers(rng, 3000).assign(step=step), np.sin(step / 50)


def shops_with_their_facts(rng):
    X, y, _ = repeated(numbers(rng, 400).assign(shop=named(range(400))), rng.normal(size=400), 10)
    return X.assign(x=rng.normal(size=4000)), noisy(rng, y, 0.05)


def a_panel(rng):
    X, y, _ = repeated(numbers(rng, 300), rng.normal(size=300), 12)
    return X.assign(month=np.tile(pd.date_range("2020", periods=12, freq="MS"), 300)), noisy(rng, y, 0.1)


def sites_with_many_readings(rng):
    X, y, _ = repeated(numbers(rng, 60), rng.normal(size=60), 100)
    return X.assign(x=rng.normal(size=6000)), noisy(rng, y, 0.3)


def a_price_list(rng):
    product = rng.integers(40, size=4000)
    return numbers(rng, 4000).assign(product=named(product), maker=named(product // 2)), np.sin(product * 7.0)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "make",
    [
        twins_by_chance,
        twins_by_chance_with_a_continuous_target,
        parity,
        a_function_of_the_cell,
        dependent_columns,
        a_rare_class,
        a_curve_on_a_grid,
        shops_with_their_facts,
        a_panel,
        sites_with_many_readings,
        a_price_list,
    ],
)
def test_rows_that_are_merely_equal_have_no_groups(make, seed):
    dataset = read(*make(np.random.default_rng(seed)))
    assert dataset.targets.groups is None and not dataset.found_groups


def test_a_common_row_among_copies_is_left_to_be_learnt():
    X, y, origins = loaded_twice(rng := np.random.default_rng(0))
    X, y = X.assign(order=named(origins)), y > 0
    X.iloc[:900], y[:900] = None, rng.random(900) < 0.5
    groups = read(X, y).targets.groups
    assert len(set(groups[:900])) == 900 and same_partition(groups[900:], origins[900:])


def test_a_table_far_larger_than_the_sample():
    X, y, origins = repeated(X := numbers(rng := np.random.default_rng(0), 150_000, "ab"), coin(rng, X.a), 2)
    assert same_partition(read(X, y).targets.groups, origins)


@pytest.mark.parametrize("times", [1, 2])
def test_a_sparse_matrix_has_the_groups_of_its_dense_form(times):
    rng = np.random.default_rng(0)
    X = np.repeat(rng.integers(4, size=(1500, 40)) * (rng.random((1500, 40)) < 0.3), times, axis=0)
    y, stored = np.repeat(rng.normal(size=1500), times), sparse.csr_array(X + (np.arange(len(X)) % 9 == 0)[:, None] / 2)
    stored.data = np.floor(stored.data)  # which leaves some stored zeros
    for groups in (read(own, y).targets.groups for own in (X, stored)):
        assert groups is None if times == 1 else same_partition(groups, np.arange(len(X)) // 2)


def test_the_reason_names_the_columns():
    X, y, _ = named_customers(np.random.default_rng(0))
    assert read(X, y).found_groups == "rows with the same 'customer' share their target"


def test_a_declared_group_column_stands():
    X, y, _ = loaded_twice(np.random.default_rng(0))
    dataset = read(X.assign(row=np.arange(3000)), y, group_column="row")
    assert not dataset.found_groups and len(set(dataset.targets.groups)) == 3000


def test_groups_are_found_with_a_time_column_too():
    X, y, origins = loaded_twice(np.random.default_rng(0))
    assert same_partition(read(X.assign(t=origins // 10), y, time_column="t").targets.groups, origins)
    assert read(X.assign(t=np.arange(3000)), y, time_column="t").targets.groups is not None


def test_an_eval_set_has_new_groups():
    X, y, origins = loaded_twice(rng := np.random.default_rng(0))
    groups = read(X, y, rng.random(3000), (X[:100], y[:100])).targets.groups
    assert len(groups) == 3100 and same_partition(groups[:3000], origins) and groups[3000:].min() > groups[:3000].max()


def test_oversampling_costs_little_and_is_scored_honestly():
    y = coin(rng := np.random.default_rng(0), 1.2 * (X := numbers(rng, 6000)).a - 2.5)
    model = OrdBoostClassifier(**QUICK).fit(*repeated(X[:1500], y[:1500], 1 + 6 * y[:1500])[:2])
    later = model.predict_proba(X[1500:])
    assert roc_auc_score(y[1500:], later[:, 1]) > roc_auc_score(y[1500:], X.a[1500:]) - 0.05
    assert model.best_score_ == pytest.approx(log_loss(y[1500:], later, sample_weight=1 + 6 * y[1500:]), rel=0.15)
    assert model.held_out_["on"] == "new groups" and model.held_out_["shuffled_score"] < 0.97 * model.best_score_


def test_intervals_cover_new_rows_after_a_double_load():
    y = noisy(rng := np.random.default_rng(0), 2 * (X := numbers(rng, 6000)).a)
    model = OrdBoostRegressor(intervals=True, **QUICK).fit(*repeated(X[:1500], y[:1500], 2)[:2])
    low, high = model.predict_interval(X[1500:]).T
    assert 0.86 < ((low <= y[1500:]) & (y[1500:] <= high)).mean() < 0.94


@pytest.mark.parametrize(
    ("make", "estimator"), [(loaded_twice, OrdBoostRegressor), (oversampled_classes, OrdBoostClassifier)]
)
def test_cross_validation_keeps_copies_in_one_fold(make, estimator):
    X, y, origins = make(rng := np.random.default_rng(0))
    X = X.assign(weight=rng.integers(3, size=len(y)))
    result = cross_validate(estimator(n_estimators=5, **QUICK), X, y, cv=3, sample_weight="weight")
    assert result.scheme.startswith("grouped") and pd.Series(result.folds).groupby(origins).nunique().max() == 1
    assert np.bincount(result.folds).min() > 0.28 * len(y)


@pytest.mark.parametrize("time_column", [None, "t"])
def test_copies_on_different_workers_stay_together(time_column):
    dd, distributed = pytest.importorskip("dask.dataframe"), pytest.importorskip("distributed")
    from ordboost.dask import DaskOrdBoostRegressor

    X = numbers(rng := np.random.default_rng(0), 2000).assign(order=named(range(2000)), t=np.arange(2000) // 10)
    frame = X.assign(y=noisy(rng, X.a))
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with distributed.LocalCluster(n_workers=2, **options) as cluster, distributed.Client(cluster) as client:
        loads = zip(client.nthreads(), (frame, frame[::-1]), strict=True)
        parts = [client.scatter(load, workers=[worker], hash=False) for worker, load in loads]
        model = DaskOrdBoostRegressor(time_column=time_column, **QUICK)
        model.fit(dd.from_delayed(parts, meta=frame[:0], verify_meta=False), "y")
    assert 0.9 < model.best_score_ < 1.15  # the noise is 1


@pytest.mark.parametrize("form", [str, int])
def test_a_named_customer_is_recalled_and_a_new_one_predicted(form, tmp_path):
    rng = np.random.default_rng(0)
    facts = pd.DataFrame(rng.normal(size=(1500, 3)), columns=list("abc"))
    facts["customer"], labels = list(map(form, rng.permutation(1500))), rng.logistic(size=1500) < 1.5 * facts.a
    X, y = facts.loc[facts.index.repeat(8)].assign(visit=rng.normal(size=12_000)), labels.repeat(8).to_numpy()
    model = OrdBoostClassifier(effort="fast", column_types={"customer": "categorical"}).fit(X[:4000], y[:4000])
    known, new = X[:4000].assign(visit=rng.normal(size=4000)), model.predict_proba(X[4000:])
    assert model.score(known, y[:4000]) > 0.99 and log_loss(y[4000:], new) < 0.6
    assert model.held_out_["on"] == "new groups" and model.held_out_["shuffled_score"] < 0.1 < 0.45 < model.best_score_
    model.save(tmp_path / "model")
    again = ordboost.load(tmp_path / "model").set_params(warm_start=True)
    np.testing.assert_array_equal(again.predict_proba(X[4000:]), new)
    assert again.fit(X[:6000], y[:6000]).score(known, y[:4000]) > 0.95

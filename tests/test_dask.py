"""Fits on a real cluster: two worker processes on loopback."""

import os
import pickle
import signal
import threading
import time
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.metrics import log_loss, roc_auc_score
from synthetic import nested_frame

import ordboost
from ordboost import OrdBoostClassifier, OrdBoostRegressor
from ordboost.cli import main
from ordboost.explain.giveaways import GiveawayWarning
from ordboost.planning.planner import plan_fit

dask = pytest.importorskip("dask")
dd = pytest.importorskip("dask.dataframe")
distributed = pytest.importorskip("distributed")

from ordboost.dask import DaskOrdBoostClassifier, DaskOrdBoostRegressor, WorkerLost  # noqa: E402
from ordboost.dask.backend import ClusterBackend  # noqa: E402
from ordboost.dask.partitions import SAMPLE_ROWS  # noqa: E402

QUICK = {"effort": "fast", "n_estimators": 15, "learning_rate": 0.3, "n_members": 2, "max_depth": 4}


@pytest.fixture(scope="module")
def client():
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with distributed.LocalCluster(n_workers=2, **options) as cluster, distributed.Client(cluster) as client:
        yield client


def spread(client, *shards):
    """A Dask frame with the given partitions on each worker."""
    futures = [
        client.scatter(frame, workers=[worker], hash=False)
        for worker, frames in zip(sorted(client.nthreads()), shards, strict=True)
        for frame in frames
    ]
    return dd.from_delayed(futures, meta=next(frame for frames in shards for frame in frames)[:0], verify_meta=False)


def halves(client, frame):
    return spread(client, [frame[: len(frame) // 2]], [frame[len(frame) // 2 :]])


def table(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    shop, mood = rng.integers(150, size=n_rows), rng.integers(2, size=n_rows)
    frame = pd.DataFrame(
        {
            "x": np.where(rng.random(n_rows) < 0.05, np.nan, rng.normal(size=n_rows)),
            "shop": [f"s{code}" for code in shop],
            "colour": rng.choice(["red", "green", "blue"], n_rows),
            "note": [f"{'bad' if bad else 'good'} w{rng.integers(60)} w{rng.integers(60)}" for bad in mood],
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(300, size=n_rows), "D"),
        }
    )
    effect = frame.x.fillna(1) + np.sin(shop * 7.0) + (frame.colour == "red") + mood - 1
    return frame.assign(y=effect + rng.normal(size=n_rows) * 0.7)


def labelled(frame):
    return frame.assign(y=np.where(frame.y > 0, "yes", "no"))


def squared_error(model, frame):
    return float(np.mean((model.predict(frame) - frame.y) ** 2))


def on_shards(model, frame, look):
    """Fit, and return what `look` finds on each shard after the last tree."""
    seen = []

    def watch(progress):
        if progress.n_trees == progress.max_trees:
            seen.extend(start.call_args.args[0].workers.call(look))

    with patch.object(ClusterBackend, "start", autospec=True, side_effect=ClusterBackend.start) as start:
        model.fit(frame, "y", callbacks=[watch])
    return seen


def test_the_loss_is_that_of_a_local_fit_though_partitions_are_sorted_by_target(client):
    train, test = labelled(table(8000)).sort_values("y"), labelled(table(8000, 1))
    settings = {"effort": "fast", "n_members": 2, "max_depth": 4, "learning_rate": 0.15}
    local = OrdBoostClassifier(**settings).fit(train, "y")
    model = DaskOrdBoostClassifier(**settings).fit(
        spread(client, [train[train.y == "no"]], [train[train.y == "yes"]]), "y"
    )
    loss = log_loss(test.y, model.predict_proba(test))
    assert loss == pytest.approx(log_loss(test.y, local.predict_proba(test)), rel=0.02)
    assert model.held_out_["on"] == "folds" and model.best_score_ == pytest.approx(loss, rel=0.1)
    assert model.schema_.equals(local.schema_) and model.model_.record.n_rows == 8000


@pytest.mark.parametrize("loss", ["squared_error", "absolute_error"])
def test_without_chance_the_trees_are_those_of_a_local_fit(client, loss):
    train = table(3000)[["x", "y"]].assign(w=np.arange(3000) % 4.0).sort_values("y")  # one column, so none is drawn
    settings = QUICK | {"n_estimators": 5, "n_members": 1, "max_depth": 3, "boosting": "plain", "subsample": 1.0}
    settings |= {"loss": loss, "linear_leaves": False}
    local = OrdBoostRegressor(**settings).fit(train[train.w > 0], "y", sample_weight="w")
    uneven = spread(client, [train[:0], train[:40]], [train[40:1000], train[:0], train[1000:]])
    model = DaskOrdBoostRegressor(**settings).fit(uneven, "y", sample_weight="w")
    np.testing.assert_allclose(model.predict(train), local.predict(train), atol=2e-3)


def test_statistics_come_from_strictly_earlier_blocks_of_all_shards(client):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"id": [f"u{code:03}" for code in rng.integers(300, size=4000)], "y": np.arange(4000) // 2000})
    model = DaskOrdBoostClassifier(**QUICK | {"n_members": 1, "n_estimators": 1})

    def look(shard):
        member = shard.grower.members[0]
        return member.order, member.growth.rows.bins[0, : len(member.order.rows)]

    seen = on_shards(model, halves(client, frame), look)
    rows = np.concatenate([order.rows + 2000 * shard for shard, (order, _) in enumerate(seen)])
    blocks = np.concatenate([np.arange(len(order.spans) - 1).repeat(np.diff(order.spans)) for order, _ in seen])
    ids, labels, bins = frame.id.to_numpy()[rows], frame.y.to_numpy()[rows], np.concatenate([own for _, own in seen])
    history = (pd.factorize(ids)[0][:, None] == pd.factorize(ids)[0]) & (blocks[:, None] > blocks)
    by_history = pd.DataFrame({"rows": history.sum(axis=1), "ones": (history & (labels == 1)).sum(axis=1), "bin": bins})
    assert by_history.groupby(["rows", "ones"]).bin.nunique().max() == 1 and len(set(bins)) > 10
    assert roc_auc_score(labels, bins) == pytest.approx(0.5, abs=0.04)


def test_terms_and_vectors_of_noise_tell_nothing_though_each_shard_has_one_class(client):
    rng = np.random.default_rng(0)
    tags = [rng.choice(2000, 5, replace=False) for _ in range(3000)]
    frame = pd.DataFrame({"tags": tags, "vector": list(rng.normal(size=(3000, 200))), "y": np.arange(3000) // 1500})
    model = DaskOrdBoostClassifier(**QUICK | {"n_members": 1, "n_estimators": 1})
    with dask.config.set({"dataframe.convert-string": False}):
        seen = on_shards(model, halves(client, frame), lambda shard: shard.grower.members[0].bins)
    assert max(abs(roc_auc_score(frame.y, column) - 0.5) for column in np.hstack(seen)) < 0.06


def test_nested_columns_in_parquet_are_learnt_as_they_are_locally(client, tmp_path):
    frame = nested_frame(3000)[["chat", "listed", "place", "vector"]]
    frame["y"] = [np.nansum(np.array(vector, float)) / 2 for vector in frame.vector]
    frame["y"] += [("好" in str(chat)) + ("hip" in str(tags)) for chat, tags in frame[["chat", "listed"]].to_numpy()]
    frame["y"] += [place["at"]["x"] if place else 0 for place in frame.place]
    frame[:2400].sort_values("y").to_parquet(tmp_path / "train.parquet", row_group_size=600, index=False)
    frame[2400:].to_parquet(tmp_path / "test.parquet", index=False)
    local = OrdBoostRegressor(effort="fast", n_members=1).fit(tmp_path / "train.parquet", "y")
    model = DaskOrdBoostRegressor(effort="fast", n_members=1).fit(tmp_path / "train.parquet", "y")
    assert model.schema_.equals(local.schema_)
    assert squared_error(model, frame[2400:]) < 1.25 * squared_error(local, frame[2400:]) < 0.2
    np.testing.assert_array_equal(model.predict(tmp_path / "test.parquet").compute(), model.predict(frame[2400:]))


def test_a_label_does_not_reach_the_score_that_its_residual_is_taken_from(client):
    frame = pd.DataFrame({"flag": np.arange(400) % 2 == 0, "y": np.arange(400) // 200})
    frame.loc[:119, "flag"] = True  # the only split there is, so that it is held fixed
    model = DaskOrdBoostClassifier(**QUICK | {"n_members": 1, "n_estimators": 4, "max_depth": 1, "subsample": 1.0})

    def look(shard):
        member = shard.grower.members[0]
        return member.order, [member.raw_scores(model, slice(None))[:, 0] for model in range(3)]

    (order, before), (other, _) = on_shards(model, halves(client, frame), look)
    for supporting in (0, 1):
        place = order.cuts[supporting]  # the first of this model's tail
        row = order.rows[place]
        last_tail = 200 + other.rows[other.cuts[1] :]
        partner = last_tail[frame.flag.to_numpy()[last_tail] != frame.flag[row]][0]  # in no body; keeps the prior
        swapped = frame.copy()
        swapped.loc[[row, partner], "y"] = 1, 0
        (_, after), _ = on_shards(model, halves(client, swapped), look)
        assert after[supporting][place] == before[supporting][place] != 0
        assert after[2][place] != before[2][place]


def test_a_worker_with_only_empty_partitions_takes_part(client):
    train = table(600)[["x", "y"]]  # the effects of levels would take round trips of their own
    model = DaskOrdBoostRegressor(**QUICK).fit(spread(client, [train[:0]], [train]), "y")
    assert model.traffic_["workers"] == 2 and squared_error(model, train) < 0.75 * train.y.var()
    assert model.traffic_["round_trips_per_tree"] == QUICK["max_depth"] + 1


def test_what_the_sample_misses_is_still_learnt(client):
    n_rows, rng = 3 * SAMPLE_ROWS, np.random.default_rng(0)
    frame = pd.DataFrame({"code": rng.integers(60_000, size=n_rows), "amount": rng.random(n_rows).round(3).astype(str)})
    frame = frame.assign(y=frame.code % 2, **{f"flag{index}": 0 for index in range(4)})
    for index in range(4):
        frame.loc[index * 70_000, ["y", f"flag{index}", "amount"]] = 2 + index, 1, f"unknown{'x' * index}"
    model = DaskOrdBoostClassifier(**QUICK | {"n_estimators": 3, "n_members": 1}, column_types={"code": "categorical"})
    model.fit(halves(client, frame), "y")
    assert model.classes_.tolist() == list(range(6))
    assert model.schema_.kind.tolist() == ["categorical", "mixed", *["numeric"] * 4]
    assert model.model_.schema.fields[0].n_levels == frame.code.nunique()
    assert model.score(frame, "y") > 0.99


def test_a_parquet_path_gives_an_ordinary_model_that_predicts_lazily(client, tmp_path):
    train = labelled(table(2000))
    train.to_parquet(tmp_path / "train.parquet", row_group_size=500)
    model = DaskOrdBoostClassifier(**QUICK).fit(tmp_path / "train.parquet", "y")
    assert model.traffic_["workers"] == 2
    model.save(tmp_path / "model.ordboost")
    loaded, expected = ordboost.load(tmp_path / "model.ordboost"), model.predict_proba(train)
    assert type(loaded) is OrdBoostClassifier
    np.testing.assert_array_equal(loaded.predict_proba(train), expected)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict_proba(train), expected)

    frame = spread(client, [train[:0], train[:700]], [train[700:]])
    lazy = model.predict_proba(frame)
    assert isinstance(lazy, dd.DataFrame) and lazy.npartitions == 3
    pd.testing.assert_frame_equal(lazy.compute(), pd.DataFrame(expected, columns=["probability_no", "probability_yes"]))
    assert model.predict(tmp_path / "train.parquet").compute().tolist() == loaded.predict(train).tolist()
    pd.testing.assert_frame_equal(model.explain(frame).compute(), loaded.explain(train))
    assert model.score(frame, "y") == loaded.score(train, "y")
    with pytest.raises(ValueError, match="lacks the column 'x'"):
        model.predict(frame.drop(columns="x"))


def test_an_eval_set_on_one_worker_stops_the_fit_and_is_never_learnt(client):
    train, valid = table(1500), table(500, 1)
    frame, held = halves(client, train), spread(client, [], [valid.assign(y=valid.y + 50)])
    model = DaskOrdBoostRegressor(**QUICK, eval_metric="rmse")
    model.fit(frame.drop(columns="y"), frame.y, eval_set=(held.drop(columns="y"), held.y))
    errors = model.predict(valid) - valid.y
    assert abs(errors.mean()) < 0.3 and model.held_out_["on"] == "eval_set"
    assert model.best_score_ == pytest.approx(np.sqrt(np.mean((errors - 50) ** 2)), rel=1e-5)


@pytest.mark.parametrize("roles", [{"time_column": "day"}, {"group_column": "shop"}])
def test_a_moment_or_a_group_is_held_out_whole_on_all_shards(client, roles):
    train = table(2000)
    model = DaskOrdBoostRegressor(**QUICK | {"n_estimators": 2}, early_stopping_rounds=5, **roles)
    orders = on_shards(model, halves(client, train), lambda shard: shard.grower.members[-1].order)
    rows = np.concatenate([order.rows + 1000 * shard for shard, order in enumerate(orders)])
    blocks = np.concatenate([np.searchsorted(order.spans, np.arange(1000), "right") for order in orders])
    labels, is_held_out = train[next(iter(roles.values()))].to_numpy()[rows], blocks == len(orders[0].spans)
    if "time_column" in roles:
        assert labels[is_held_out].min() > labels[~is_held_out].max()
    else:
        assert pd.Series(blocks).groupby(labels).nunique().max() == 1 and len(set(blocks)) > 30
    assert 200 < (blocks == len(orders[0].spans)).sum() < 600  # held out


def test_members_that_differ_grow_on_a_cluster_as_they_do_locally(client):
    train = table(3000)[["x", "colour", "y"]]

    def varied(dataset, request, budget):
        plan = plan_fit(dataset, request, budget)
        first, second = plan.members
        shallow = replace(
            second, features=second.features[1:], settings=replace(second.settings, max_depth=1), weight=3
        )
        return replace(plan, members=(replace(first, features=first.features[:1]), shallow))

    settings = QUICK | {"n_estimators": 5, "boosting": "plain", "subsample": 1.0, "max_depth": 3}
    with patch("ordboost.planning.fitting.plan_fit", varied):
        local = OrdBoostRegressor(**settings).fit(train, "y")
        model = DaskOrdBoostRegressor(**settings).fit(halves(client, train), "y")
    assert model.model_.forest.depths[:4].tolist() == [3, 1, 3, 1]
    np.testing.assert_allclose(model.predict(train), local.predict(train), atol=2e-3)


def test_level_effects_and_a_wild_target_on_one_shard(client):
    rng = np.random.default_rng(0)
    code = rng.integers(200, size=6000)
    truth = rng.lognormal(3, 1, 200)[code]
    train = pd.DataFrame({"sku": [f"k{own}" for own in code], "y": truth + rng.normal(size=6000)})
    train.loc[0, "y"] = 1e9
    with pytest.warns(UserWarning, match="1 wild value"):
        model = DaskOrdBoostRegressor(effort="fast").fit(halves(client, train.sort_values("y")), "y")
    assert np.median(np.abs(model.predict(train) - truth)) < 0.2


@pytest.mark.parametrize("time_column", ["day", None])
def test_a_trend_is_carried_forward(client, time_column):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"day": pd.date_range("2021", periods=2400, freq="6h"), "x": rng.normal(size=2400)})
    frame["y"] = frame.index / 20 + 3 * frame.x + rng.normal(size=2400)
    model = DaskOrdBoostRegressor(effort="fast", time_column=time_column).fit(halves(client, frame[:2000]), "y")
    assert squared_error(model, frame[2000:]) < 25 and model.held_out_["on"] == "later rows"


def test_class_weights_are_balanced_over_all_shards(client):
    train = pd.DataFrame({"x": np.random.default_rng(0).normal(size=3000), "y": np.arange(3000) >= 2700})
    model = DaskOrdBoostClassifier(**QUICK, class_weight="balanced").fit(halves(client, train), "y")
    assert model.predict_proba(train)[:, 1].mean() == pytest.approx(0.5, abs=0.07)


def test_offsets_constraints_several_targets_and_custom_losses(client):
    train = table(1500)[["x", "colour", "y"]]
    exposure = np.random.default_rng(0).uniform(0.1, 3, 1500)
    counts = train.assign(log_exposure=np.log(exposure), y=np.round(np.exp(train.y / 2) * exposure)).sort_values("y")
    settings = QUICK | {"loss": "poisson", "offset_column": "log_exposure", "monotone_constraints": {"x": 1}}
    model = DaskOrdBoostRegressor(**settings).fit(spread(client, [counts[:100]], [counts[100:]]), "y")
    assert model.predict(counts).sum() == pytest.approx(counts.y.sum(), rel=0.02)
    line = model.predict(pd.DataFrame({"x": np.linspace(-3, 3, 50), "colour": "red", "log_exposure": 0.0}))
    assert (np.diff(line) >= 0).all() and line[-1] > 2 * line[0]

    both = halves(client, train.assign(minus=-train.y))
    predicted = DaskOrdBoostRegressor(**QUICK).fit(both, ["y", "minus"]).predict(both).compute()
    np.testing.assert_allclose(predicted.prediction_y, -predicted.prediction_minus, atol=1e-4)

    custom = DaskOrdBoostRegressor(**QUICK, loss=lambda y, raw: (raw - y, 1.0), early_stopping_rounds=5)
    assert squared_error(custom.fit(halves(client, train), "y"), train) < 0.8 * train.y.var()


def test_bad_input_is_refused_by_name(client):
    train = table(200)
    frame = halves(client, train)
    for name in ("warm_start", "intervals"):
        with pytest.raises(ValueError, match=f"{name}=True is not available on Dask"):
            DaskOrdBoostRegressor(**{name: True}).fit(frame, "y")
    model = DaskOrdBoostRegressor(**QUICK)
    with pytest.raises(TypeError, match="must be a Dask DataFrame or a path"):
        model.fit(train, "y")
    with pytest.raises(ValueError, match="no column 'z'"):
        model.fit(frame, "z")
    with pytest.raises(ValueError, match="has no rows"):
        model.fit(halves(client, train[:0]), "y")
    with pytest.raises(ValueError, match="same rows"):
        model.fit(frame.drop(columns="y"), frame.y[frame.y > 0])
    with pytest.raises(ValueError, match="The target 'y' is missing"):  # on one shard, while the other waits
        model.fit(frame, "y", eval_set=spread(client, [train], [train.assign(y=np.nan)]))


def test_a_column_that_gives_the_target_away_is_named(client):
    train = labelled(table(1000))
    with pytest.warns(GiveawayWarning, match="'outcome'"):
        DaskOrdBoostClassifier(**QUICK).fit(halves(client, train.assign(outcome=train.y)), "y")


def test_the_command_line_fits_on_a_scheduler(client, tmp_path):
    train = labelled(table(1000)).sort_values("y")
    train.to_parquet(tmp_path / "train.parquet", row_group_size=250, index=False)
    options = ["--target", "y", "--n-estimators", "10", "--effort", "fast", "--scheduler", client.scheduler.address]
    options += ["-o", str(tmp_path / "model.ordboost")]
    result = CliRunner().invoke(main, ["fit", str(tmp_path / "train.parquet"), *options])
    assert result.exit_code == 0, result.output
    model = ordboost.load(tmp_path / "model.ordboost")
    assert model.model_.record.traffic["workers"] == 2 and model.score(train, "y") > 0.7


def test_an_eval_set_is_read_in_its_own_notation(client, tmp_path):
    train = pd.DataFrame({"x": np.arange(1001, 1400) / 1000, "half": 0.5}).assign(y=lambda own: own.x)
    train.to_csv(tmp_path / "train.csv", index=False)
    train.to_csv(tmp_path / "valid.csv", sep=";", decimal=",", index=False)
    on_itself, on_commas = (
        DaskOrdBoostRegressor(**QUICK).fit(tmp_path / "train.csv", "y", eval_set=tmp_path / name).predict(train)
        for name in ("train.csv", "valid.csv")
    )
    np.testing.assert_array_equal(on_commas, on_itself)


def test_ctrl_c_keeps_the_trees_and_frees_the_workers(client):
    def interrupt(progress):
        if progress.n_trees == 3:
            threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()

    model = DaskOrdBoostRegressor(**QUICK | {"n_estimators": 100_000})
    with pytest.raises(KeyboardInterrupt):
        model.fit(halves(client, table(1000)), "y", callbacks=[interrupt])
    assert 3 <= model.n_estimators_ < 100_000
    for _ in range(200):
        if not any(client.run(lambda dask_worker: len(dask_worker.state.actors)).values()):
            return
        time.sleep(0.05)
    pytest.fail("The actors were not released.")


def test_a_killed_worker_ends_the_fit_and_keeps_the_trees(client):
    train = table(1000)
    _, victim = min(client.run(os.getpid).items())  # the root, on which the other worker waits

    def kill(progress):
        if progress.n_trees == 5:
            threading.Timer(0.02, os.kill, (victim, signal.SIGKILL)).start()

    model = DaskOrdBoostRegressor(**QUICK | {"n_estimators": 100_000})
    with pytest.raises(WorkerLost, match="was lost with its rows"):
        model.fit(halves(client, train), "y", callbacks=[kill])
    assert 5 <= model.n_estimators_ < 100_000
    assert squared_error(model, train) < 0.6 * train.y.var()

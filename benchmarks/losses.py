"""Poisson, Tweedie, quantile and ranking losses against CatBoost's, and the coverage of intervals.

Usage: python benchmarks/losses.py DATA_FOLDER [CASE ...] [--rows N] [--no-peer]
"""

import argparse
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import mean_pinball_loss, mean_tweedie_deviance
from sklearn.model_selection import GroupKFold, train_test_split

from ordboost import OrdBoostRanker, OrdBoostRegressor
from ordboost.boosting.losses.ranking import ndcg
from ordboost.dataset import Targets

PEER = {"verbose": 0, "allow_writing_files": False}
QUANTILES = [0.1, 0.5, 0.9]
INTERVAL_SETS = {"california_housing": "MedHouseVal", "diamonds": "price", "employee_salaries": "current_annual_salary"}


def read(args, name):
    frame = pd.read_parquet(args.folder / f"{name}.parquet")
    return train_test_split(frame.sample(min(args.rows, len(frame)), random_state=0), test_size=0.25, random_state=0)


def timed(fit, *args, **kwargs):
    """The result, and the seconds on the clock and of the processors."""
    began = np.array([time.perf_counter(), time.process_time()])
    return fit(*args, **kwargs), [time.perf_counter(), time.process_time()] - began


def insurance(args, name, target, power):
    train, test = (part.assign(expo=np.log(part.expo)) for part in read(args, name))
    loss = {"loss": "poisson"} if power == 1 else {"loss": "tweedie", "tweedie_power": power}
    model, seconds = timed(OrdBoostRegressor(offset_column="expo", **loss).fit, train, target)
    yield "ordboost", mean_tweedie_deviance(test[target], model.predict(test), power=power), seconds
    from catboost import CatBoostRegressor, Pool

    # It starts from zero, so it is given the mean rate as well as the exposure.
    start = np.log(train[target].sum() / np.exp(train.expo).sum())
    inputs, categorical = (
        train.columns.drop(["id", "expo", target]),
        ["coverage", "sex", "fuel", "use", "fleet", "postcode"],
    )
    pool = Pool(train[inputs], train[target], cat_features=categorical, baseline=train.expo + start)
    peer = CatBoostRegressor(loss_function="Poisson" if power == 1 else f"Tweedie:variance_power={power}", **PEER)
    _, seconds = timed(peer.fit, pool)
    means = np.exp(peer.predict(test[inputs], prediction_type="RawFormulaVal") + test.expo + start)
    yield "catboost", mean_tweedie_deviance(test[target], means, power=power), seconds


def pinball(args):
    train, test = read(args, "diamonds")

    def score(predicted):
        each = zip(QUANTILES, predicted.T, strict=True)
        return np.mean([mean_pinball_loss(test.price, own, alpha=level) for level, own in each])

    model, seconds = timed(OrdBoostRegressor(loss="quantile", quantiles=QUANTILES).fit, train, "price")
    yield "ordboost", score(model.predict(test)), seconds
    from catboost import CatBoostRegressor

    peer = CatBoostRegressor(loss_function=f"MultiQuantile:alpha={','.join(map(str, QUANTILES))}", **PEER)
    _, seconds = timed(peer.fit, train.drop(columns="price"), train.price, cat_features=["cut", "color", "clarity"])
    yield "catboost", score(peer.predict(test.drop(columns="price"))), seconds


def ranking(args):
    """The 251 queries are few, so every one is tested, in five folds."""
    frame = pd.read_parquet(args.folder / "ranking_small.parquet").head(args.rows)
    inputs = frame.columns.drop(["query", "relevance"])

    def cross_validated(fit):
        scores, total = np.zeros(len(frame)), 0
        for train, test in GroupKFold(5, shuffle=True, random_state=0).split(frame, groups=frame["query"]):
            model, seconds = timed(fit, frame.iloc[train])
            scores[test], total = model.predict(frame[inputs].iloc[test]), total + seconds
        return ndcg(Targets(frame[["relevance"]].to_numpy(), groups=frame["query"].to_numpy()), scores), total / 5

    yield "ordboost", *cross_validated(lambda part: OrdBoostRanker(group_column="query").fit(part, "relevance"))
    from catboost import CatBoostRanker

    def fit_peer(loss, part):
        return CatBoostRanker(loss_function=loss, **PEER).fit(part[inputs], part.relevance, group_id=part["query"])

    for loss in ("LambdaMart", "YetiRank"):
        yield f"catboost {loss}", *cross_validated(partial(fit_peer, loss))


def coverage(args):
    for name, target in INTERVAL_SETS.items():
        train, test = read(args, name)
        model, seconds = timed(OrdBoostRegressor(intervals=True).fit, train, target)
        lower, upper = model.predict_interval(test, coverage=0.9).T
        yield f"ordboost on {name}", test[target].between(lower, upper).mean(), seconds


CASES = {
    "poisson": partial(insurance, name="insurance_counts", target="nclaims", power=1),
    "tweedie": partial(insurance, name="insurance_amounts", target="amount", power=1.5),
    "pinball": pinball,
    "ndcg": ranking,
    "coverage": coverage,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("cases", nargs="*", default=list(CASES), help=", ".join(CASES))
    parser.add_argument("--rows", type=int, default=10**9, help="use at most this many rows of each set")
    parser.add_argument("--no-peer", action="store_true")
    args = parser.parse_args()
    OrdBoostRegressor(loss="quantile", quantiles=QUANTILES).fit(np.eye(99), np.arange(99))  # loads the kernels
    for case in args.cases:
        for learner, score, seconds in CASES[case](args):
            print(f"{case:9} {learner:31} {score:10.5f} {seconds[0]:7.2f} s {seconds[1]:7.2f} CPU s", flush=True)
            if args.no_peer and case != "coverage":
                break

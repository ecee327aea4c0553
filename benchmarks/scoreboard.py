"""Default-settings accuracy and speed of ordboost and its peers on a folder of data sets.

    python benchmarks/scoreboard.py DATA_FOLDER ordboost catboost [--on adult amazon]

DATA_FOLDER holds NAME.parquet for each entry of its manifest.json, as docs/accuracy.md describes.
ordboost gets each frame exactly as stored. Peers get help: categorical columns declared, missing
categories filled and dates turned into numbers, outside the timed part. Loss is log loss or RMSE on
held-out rows. Each learner uses every core; the Numba ones get one untimed fit a task to compile.
"""

import argparse
import json
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, QuantileTransformer

Scores = dict[str, dict[str, dict[str, float]]]  # learner -> set -> measure -> value


@dataclass
class Problem:
    name: str
    task: str
    X: pd.DataFrame
    y: pd.Series
    categorical: list[str]
    dates: list[str]
    time: str | None = None
    test_from: str | float | None = None
    seed: int = 0
    most_splits: int = 5
    text: tuple[str, ...] = ()

    def splits(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The last fifth by time, or 1 to 5 random fifths: more for small sets."""
        n = len(self.y)
        if self.test_from is not None:
            read = (lambda own: pd.to_datetime(own, utc=True)) if self.dates else np.asarray
            is_later = read(self.X[self.time]) >= read(self.test_from)
            yield np.flatnonzero(~is_later), np.flatnonzero(is_later)
            return
        if self.time:
            order = np.argsort(pd.to_datetime(self.X[self.time]).to_numpy(), kind="stable")
            yield order[: n - n // 5], order[n - n // 5 :]
            return
        order = np.random.default_rng(self.seed).permutation(n)
        for test in np.array_split(order, 5)[: min(self.most_splits, 5 if n < 2000 else 3 if n < 10000 else 1)]:
            yield np.setdiff1d(order, test), test

    def prepared(self) -> pd.DataFrame:
        X = self.X.copy()
        for column in self.dates:
            X[column] = (pd.to_datetime(X[column], utc=True) - pd.Timestamp(0, tz="UTC")).dt.total_seconds()
        for column in self.declared():
            X[column] = X[column].astype("string").fillna("(missing)").astype(str).astype("category")
        for column in X.columns.difference(self.declared()):
            X[column] = pd.to_numeric(X[column], errors="coerce").astype(float)
        return X.set_axis([f"c{i}" for i in range(X.shape[1])], axis=1)

    def declared(self) -> list[str]:
        return [column for column in self.categorical if column not in self.dates]


def open_problems(folder: Path, names: list[str] | None = None) -> Iterator[Problem]:
    for entry in json.loads((folder / "manifest.json").read_text()):
        if entry["task"] != "ranking" and (not names or entry["name"] in names):
            X = pd.read_parquet(folder / f"{entry['name']}.parquet")
            y = X.pop(entry["target"])
            yield Problem(
                entry["name"],
                entry["task"],
                X,
                y,
                entry["categorical"],
                entry["dates"],
                entry["time"],
                entry.get("test_from"),
                text=tuple(entry.get("text", ())),
            )


def tfidf(problem: Problem) -> Any:
    """Words, their pairs and runs of characters, under a linear model whose penalty is chosen by 3 folds."""
    words = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True)
    letters = clone(words).set_params(analyzer="char_wb", ngram_range=(1, 4), max_features=60_000)
    columns = make_column_transformer(
        *((vectorizer, name) for name in problem.text for vectorizer in (words, letters)),
        (OneHotEncoder(handle_unknown="ignore"), [name for name in problem.categorical if name not in problem.text]),
        remainder=QuantileTransformer(),
    )
    if problem.task == "regression":
        return make_pipeline(columns, GridSearchCV(Ridge(), {"alpha": [0.3, 1, 3, 10]}, cv=3))
    search = GridSearchCV(LogisticRegression(max_iter=300), {"C": [1, 3, 10]}, cv=3, scoring="neg_log_loss")
    return make_pipeline(columns, search)


def build(learner: str, problem: Problem) -> Any:
    kind = "Regressor" if problem.task == "regression" else "Classifier"
    categorical = [problem.X.columns.get_loc(column) for column in problem.declared()]
    if learner == "tfidf":
        return tfidf(problem)
    if learner == "ordboost-timed":
        return getattr(__import__("ordboost"), f"OrdBoost{kind}")(time_column=problem.time)
    if learner.startswith("ordboost"):
        effort = {"effort": learner.partition("-")[2]} if "-" in learner else {}
        return getattr(__import__("ordboost"), f"OrdBoost{kind}")(**effort)
    if learner.startswith("catboost"):
        mode = {"boosting_type": "Ordered"} if learner == "catboost-ordered" else {}
        estimator = getattr(__import__("catboost"), f"CatBoost{kind}")
        return estimator(cat_features=categorical, verbose=0, allow_writing_files=False, **mode)
    if learner == "lightgbm":
        return getattr(__import__("lightgbm"), f"LGBM{kind}")(verbose=-1)
    if learner == "xgboost":
        return getattr(__import__("xgboost"), f"XGB{kind}")(enable_categorical=True)
    if learner == "chimeraboost":
        estimator = getattr(__import__("chimeraboost"), f"ChimeraBoost{kind}")
        return estimator(cat_features=categorical or None, random_state=0)
    raise ValueError(f"unknown learner {learner!r}")


def timed(call: Callable[..., Any], *args: Any) -> tuple[Any, float]:
    start = time.perf_counter()
    return call(*args), time.perf_counter() - start


def measure(learner: str, problem: Problem, warm: set[tuple[str, str]]) -> dict[str, float]:
    X = problem.X if learner.startswith("ordboost") else problem.prepared()
    if learner == "tfidf":
        X = problem.X.fillna(dict.fromkeys(problem.categorical, ""))
    regression = problem.task == "regression"
    y = problem.y.to_numpy(float) if regression else pd.factorize(problem.y, sort=True)[0]
    runs = []
    for train, test in problem.splits():
        seen, labels = (None, y[train]) if regression else np.unique(y[train], return_inverse=True)
        if (learner, problem.task) not in warm and learner.startswith(("ordboost", "chimeraboost")):
            warm.add((learner, problem.task))  # compilation is measured apart
            build(learner, problem).fit(X.iloc[train], labels).predict(X.iloc[test])
        model, fit = timed(build(learner, problem).fit, X.iloc[train], labels)
        predicted, predict = timed(model.predict if regression else model.predict_proba, X.iloc[test])
        if regression:
            loss = np.sqrt(np.mean((predicted - y[test]) ** 2))
        else:
            loss = -np.log(np.maximum((predicted * (y[test, None] == seen)).sum(axis=1), 1e-6)).mean()
        runs.append((max(loss, 1e-6), fit, predict, getattr(model, "best_score_", 0) if "ordboost" in learner else 0))
    return dict(zip(("loss", "fit", "predict", "claimed"), np.mean(runs, axis=0).tolist(), strict=True))


def run(learners: list[str], problems: Iterable[Problem]) -> Scores:
    scores: Scores = {learner: {} for learner in learners}
    warm: set[tuple[str, str]] = set()
    for problem in problems:
        for learner in learners:
            s = scores[learner][problem.name] = measure(learner, problem, warm)
            print(
                f"{problem.name:22}{learner:17}loss {s['loss']:<11.5g}fit {s['fit']:7.2f} s   "
                f"predict {s['predict'] * 1e3:7.1f} ms",
                flush=True,
            )
    return scores


def ratios(scores: Scores, top: str, bottom: str, what: str) -> pd.Series:
    pairs = ((name, s, scores[bottom].get(name, {})) for name, s in scores[top].items())
    return pd.Series({n: a[what] / b[what] for n, a, b in pairs if what in a and what in b}, dtype=float)


def geomean(values: pd.Series) -> float:
    return float(np.exp(np.log(values).mean()))


def summary(scores: Scores, ours: str, peer: str) -> str:
    loss = ratios(scores, ours, peer, "loss").clip(0.5, 2)  # noise-free sets must not swamp the mean
    line = (
        f"{ours} against {peer}: lower loss on {(loss < 1).sum()}/{len(loss)}, median {loss.median() - 1:+.1%}, "
        f"mean {geomean(loss) - 1:+.1%}, worst {loss.max() - 1:+.1%} ({loss.idxmax()})"
    )
    for what in ("fit", "predict"):
        if len(speed := ratios(scores, peer, ours, what)):
            line += f"; {what} {geomean(speed):.1f}x as fast (worst {speed.min():.1f}x, {speed.idxmin()})"
    return line


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument(
        "learners",
        nargs="+",
        help="ordboost[-fast|-best|-timed] catboost[-ordered] lightgbm xgboost chimeraboost tfidf",
    )
    parser.add_argument("--on", nargs="+", metavar="SET", help="these sets only")
    parser.add_argument("--save", type=Path, help="write this run's figures as JSON")
    parser.add_argument("--against", type=Path, help="also compare with the losses that an earlier run saved")
    parser.add_argument("--seed", type=int, default=0, help="other random splits")
    parser.add_argument("--splits", type=int, default=5, help="at most, for a small set")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    scores = run(
        args.learners,
        (replace(problem, seed=args.seed, most_splits=args.splits) for problem in open_problems(args.data, args.on)),
    )
    if args.save:
        args.save.write_text(json.dumps(scores, indent=1))
    if args.against:  # times from another run say nothing
        saved = json.loads(args.against.read_text())
        scores = {who: {n: {"loss": s["loss"]} for n, s in sets.items()} for who, sets in saved.items()} | scores
    peers = {who: {n: s["loss"] for n, s in sets.items()} for who, sets in scores.items() if "ordboost" not in who}
    scores["the best peer"] = {name: {"loss": loss} for name, loss in pd.DataFrame(peers).min(axis=1).items()}
    for ours in (learner for learner in args.learners if learner.startswith("ordboost")):
        for peer in scores:
            if not peer.startswith("ordboost") and scores[peer].keys() & scores[ours].keys():
                print(summary(scores, ours, peer))
        flattery = pd.Series({name: s["loss"] / s["claimed"] for name, s in scores[ours].items() if s["claimed"]})
        print(f"{ours}: loss over the claimed score, median {flattery.median():.2f}, worst {flattery.max():.2f}")


if __name__ == "__main__":
    main()

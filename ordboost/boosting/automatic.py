"""Settings chosen from the size of the data, and from how a pilot fit went."""

from dataclasses import replace

from ordboost.boosting.loop import Run
from ordboost.boosting.problem import Problem
from ordboost.boosting.settings import Request, Settings
from ordboost.tune import T


def max_bins(request: Request, n_rows: int, n_columns: int) -> int:
    return request.max_bins or T("bins", 32 if n_rows < 2000 else 64 if n_rows < 10_000 else 128)


def pilot_settings(request: Request, problem: Problem, n_columns: int) -> Settings:
    return Settings(
        n_estimators=T("p_trees", 150),
        patience=16,
        learning_rate=T("p_lr", 0.25),
        max_depth=T("p_depth", 5),
        n_members=T("p_members", 1),
        ordered=request.boosting == "ordered",
        subsample=0.5,
        colsample=0.6,
        boldness=T("bold", 0.5),
        linear_leaves=T("linear", True),
    )


def final_settings(request: Request, problem: Problem, n_rows: int, n_columns: int, pilot: Run | None) -> Settings:
    """`n_rows` counts all learning rows. On a cluster, `problem` holds only a sample of them."""
    rate = request.learning_rate or T("lr", 0.07)
    chosen = Settings(
        n_estimators=T("trees", 1500),
        patience=int(T("patience", 3) / rate) if request.stops_early else None,
        learning_rate=rate,
        max_depth=T("depth", 6),
        n_members=T("members", 4),
        ordered=request.boosting == "ordered",
        linear_leaves=T("linear", True) and not problem.loss.searches_line,
        reg_lambda=T("l2", 3.0),
        subsample=T("sub", 0.5),
        colsample=T("col", 0.5),
        focused=T("focus", True) and request.colsample is None,
        boldness=T("bold", 0.5),
        jitter=T("jitter", 0.2),
        overshoot=T("over", 1.15),
    )
    names = ("n_estimators", "learning_rate", "max_depth", "n_members", "linear_leaves", "reg_lambda", "reg_alpha")
    asked = {name: getattr(request, name) for name in (*names, "min_split_gain", "subsample", "colsample")}
    if request.early_stopping_rounds is not None:
        asked |= {"patience": request.early_stopping_rounds, "overshoot": 1.0}
    return replace(chosen, **{name: value for name, value in asked.items() if value is not None})

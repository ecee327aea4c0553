"""Tune with Optuna (pip install optuna). Each trial is one fit, judged by the rows that the fit holds out itself."""

import optuna
from sklearn.datasets import make_friedman1
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import train_test_split

from ordboost import OrdBoostRegressor


def suggest(trial: optuna.Trial) -> dict:
    """What the trees can express. The rate and the number of trees follow from it, and are left to the fit."""
    return {
        "max_depth": trial.suggest_int("max_depth", 2, 9),
        "boosting": trial.suggest_categorical("boosting", ["ordered", "plain"]),
        "linear_leaves": trial.suggest_categorical("linear_leaves", [True, False]),
        "colsample": trial.suggest_float("colsample", 0.2, 1),
        "max_bins": trial.suggest_int("max_bins", 16, 255, log=True),
        "reg_lambda": trial.suggest_float("reg_lambda", 0.1, 100, log=True),
    }


def tuned(usual, X, y, n_trials: int):
    """The best of the trials, or `usual`, which is fitted already, if none beats it."""
    best = usual

    def objective(trial: optuna.Trial) -> float:
        nonlocal best
        model = type(usual)(**usual.get_params() | suggest(trial)).fit(X, y)
        best = min(best, model, key=lambda own: own.best_score_)
        return model.best_score_

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    optuna.create_study(sampler=optuna.samplers.TPESampler(n_startup_trials=6, seed=0)).optimize(objective, n_trials)
    return best


if __name__ == "__main__":
    X_train, X_test, y_train, y_test = train_test_split(
        *make_friedman1(3000, noise=0.3, random_state=0), random_state=0
    )
    usual = OrdBoostRegressor(effort="fast").fit(X_train, y_train)
    best = tuned(usual, X_train, y_train, n_trials=12)
    print("Chosen:", best.settings_)
    for name, model in {"Defaults": usual, "Tuned": best}.items():
        tested = root_mean_squared_error(y_test, model.predict(X_test))
        print(f"{name}: RMSE {model.best_score_:.3f} held out, and {tested:.3f} on test rows")

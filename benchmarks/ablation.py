"""What each part is worth: the change in held-out loss when it is taken away.

python benchmarks/ablation.py DATA_FOLDER [--on adult amazon]
"""

import argparse
import warnings
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import patch

import numpy as np
import scoreboard

from ordboost.features.statistics import StatisticTargets
from ordboost.planning.screening import Screen

SETS = [
    "adult",
    "amazon",
    "avazu_clicks",
    "internet_usage",
    "titanic",
    "splice",
    "california_housing",
    "employee_salaries",
]
build = scoreboard.build


def in_sample(averaged, grids, codes, n_levels, targets, order):
    """Every training row's statistics take in all training rows, its own label among them."""
    sums = averaged.empty_sums(n_levels)
    np.add.at(sums, codes[: order.n_training], targets[: order.n_training])
    return grids.of_levels(sums)[:, codes]


def with_parameters(**parameters):
    return patch.object(scoreboard, "build", lambda *arguments: build(*arguments).set_params(**parameters))


VARIANTS = {
    "default": nullcontext(),
    "plain boosting": with_parameters(boosting="plain"),
    "in-sample statistics": patch.object(StatisticTargets, "ordered", in_sample),
    "no combinations": patch.object(Screen, "combinations", lambda *_: []),
    "no crosses": patch.object(Screen, "crosses", lambda *_, **__: []),
    "no weighted sums": patch.object(Screen, "summed", lambda *_: ()),
    "constant leaves": with_parameters(linear_leaves=False),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--on", nargs="+", default=SETS)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    print("set", *list(VARIANTS)[1:], sep=" | ")
    for problem in scoreboard.open_problems(args.data, args.on):
        losses = []
        for variant in VARIANTS.values():
            with variant:
                losses.append(scoreboard.measure("ordboost", problem, {("ordboost", problem.task)})["loss"])
        print(problem.name, *(f"{loss / losses[0] - 1:+.1%}" for loss in losses[1:]), sep=" | ", flush=True)


if __name__ == "__main__":
    main()

"""Plot loss against fit time from `scoreboard.py --save`: python benchmarks/plot_scoreboard.py RUN.json OUT.png"""

import json
import sys
from pathlib import Path

import matplotlib.pyplot as plt
from scoreboard import geomean, ratios


def main(saved, picture):
    scores = json.loads(Path(saved).read_text())
    figure, axes = plt.subplots(figsize=(6.4, 3.6), layout="constrained")
    axes.axhline(0, color="0.85", linewidth=1, zorder=0)
    for learner in scores:
        time = geomean(ratios(scores, learner, "catboost", "fit"))
        loss = 100 * (ratios(scores, learner, "catboost", "loss").median() - 1)
        colour = "tab:blue" if learner.startswith("ordboost") else "0.4"
        axes.scatter(time, loss, color=colour)
        axes.annotate(learner, (time, loss), xytext=(0, 6), textcoords="offset points", ha="center", color=colour)
    axes.set(xscale="log", xlabel="Fit time as a share of CatBoost's (geometric mean)")
    axes.set(ylabel="Loss against CatBoost's (median, %)")
    axes.margins(0.12)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(picture, dpi=110)


if __name__ == "__main__":
    main(*sys.argv[1:])

"""From a raw file of loans to a constrained model, its scorecard, reasons for declining, a report and drift.

Usage: python examples/credit_review.py [FOLDER]       The loans are made up. Files go to a temporary folder by default.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import ordboost


def write_loans(path: Path, seed: int, downturn: float = 0.0, n_rows: int = 6000) -> None:
    """As a lender's system exports them: identifiers, signs among the numbers, and gaps."""
    rng = np.random.default_rng(seed)
    income, used = rng.lognormal(10.8 - downturn, 0.5, n_rows), rng.beta(2 + 4 * downturn, 4, n_rows)
    late, years = rng.poisson(0.4, n_rows), np.where(rng.random(n_rows) < 0.1, np.nan, rng.integers(20, size=n_rows))
    purpose = rng.choice(["car", "home repair", "refinancing", "business"], n_rows, p=[0.3, 0.2, 0.4, 0.1])
    risk = 7 - np.log(income) + 2.5 * used + 0.5 * late + 0.8 * (purpose == "business") - 0.03 * np.nan_to_num(years)
    loans = {
        "loan": [f"L{seed}-{row}" for row in range(n_rows)],
        "income": [f"${own:,.0f}" for own in income],
        "credit_used": [f"{own:.0%}" for own in used],
        "late_payments": late,
        "years_employed": years,
        "purpose": purpose,
        "outcome": np.where(risk + rng.logistic(size=n_rows) > 0, "default", "repaid"),
    }
    pd.DataFrame(loans).to_csv(path, index=False)


def review(folder: Path) -> None:
    past, recent, saved = folder / "past.csv", folder / "recent.csv", folder / "credit.ordboost"
    write_loans(past, seed=0)
    write_loans(recent, seed=1, downturn=0.3)

    # The score is that of the second class, "repaid". No column may act through another, or against common sense.
    signs = {"income": 1, "credit_used": -1, "late_payments": -1}
    model = ordboost.OrdBoostClassifier(
        interaction_constraints=[], monotone_constraints=signs, max_bins=6, linear_leaves=False
    )
    model.fit(past, "outcome").save(saved)
    print(model.schema_.to_string(), model.held_out_, sep="\n")
    print(
        "\nPoints, in log odds of repaying:", model.scorecard()[["condition", "points"]].round(2).to_string(), sep="\n"
    )

    applications = pd.read_csv(recent, index_col="loan")
    declined = applications[model.predict_proba(applications)[:, 0] > 0.25]
    print(
        f"\nWhy {len(declined)} are declined:",
        model.reasons(declined.head(), 2, output="default").to_string(),
        sep="\n",
    )

    print("\nDrift:", model.drift(recent).round(3).to_string(), sep="\n", flush=True)
    report = ["report", saved, recent, "--threshold", "0.75", "--segment", "purpose", "-o", folder / "report.html"]
    subprocess.run([sys.executable, "-m", "ordboost", *report], check=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        review(Path(sys.argv[1] if sys.argv[1:] else temporary))

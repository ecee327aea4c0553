"""Default fits of a long table beside LightGBM with early stopping, of many classes, and on a crowded machine.

python benchmarks/default_speed.py [long classes crowded]
"""

import argparse
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import synthetic
from sklearn.metrics import log_loss

from ordboost import OrdBoostClassifier
from ordboost.threads import thread_count


def report(name, fit, X_test, y_test):
    began = time.perf_counter()
    model = fit()
    seconds, is_known = time.perf_counter() - began, np.isin(y_test, model.classes_)
    loss = log_loss(y_test[is_known], model.predict_proba(X_test[is_known]), labels=model.classes_)
    print(f"{name:40}{seconds:8.1f} s   log loss {loss:.4f}", flush=True)
    return model


def long():
    import lightgbm

    (X, y), test = synthetic.numeric(2_000_000, 28), synthetic.numeric(200_000, 28, seed=1)
    report("2M x 28: ordboost", lambda: OrdBoostClassifier().fit(X, y), *test)
    peer = lightgbm.LGBMClassifier(num_leaves=63, n_estimators=5000, verbose=-1)
    stopping = {"eval_X": X[:100_000], "eval_y": y[:100_000], "callbacks": [lightgbm.early_stopping(20, verbose=False)]}
    report("2M x 28: LightGBM", lambda: peer.fit(X[100_000:], y[100_000:], **stopping), *test)


def classes():
    for n_classes in (100, 300):
        (X, y), test = (synthetic.numeric(20_000, 20, n_classes, seed) for seed in (0, 1))
        model = report(f"20,000 x 20 in {n_classes} classes", lambda X=X, y=y: OrdBoostClassifier().fit(X, y), *test)
        with tempfile.TemporaryDirectory() as folder:
            model.save(path := Path(folder, "model"))
            print(f"{'  its file':40}{path.stat().st_size / 1e6:8.1f} MB")


def crowded():
    (X, y), test = synthetic.numeric(300_000, 28), synthetic.numeric(50_000, 28, seed=1)
    for n_busy in (0, (n_cores := thread_count(None)) // 2):
        others = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(n_busy)]
        try:
            for n_jobs in dict.fromkeys((n_cores - n_busy, n_cores, 4 * n_cores)):
                fit = partial(OrdBoostClassifier(n_jobs=n_jobs).fit, X, y)
                report(f"300,000 x 28: {n_jobs} threads, {n_cores - n_busy} free cores", fit, *test)
        finally:
            for other in others:
                other.kill()


def main():
    cases = {case.__name__: case for case in (long, classes, crowded)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", default=list(cases))
    for n_classes in (2, 40):  # compilation is measured apart
        OrdBoostClassifier().fit(*(table := synthetic.numeric(2000, 20, n_classes))).predict(table[0])
    for name in parser.parse_args().cases:
        cases[name]()


if __name__ == "__main__":
    main()

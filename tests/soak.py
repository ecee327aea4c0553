"""Watch the resident memory over many fits and many one-row predictions.

python tests/soak.py --fits 1000 --calls 1000000
"""

import argparse
import itertools

import psutil
from synthetic import mixed_frame

from ordboost import OrdBoostClassifier

FRAME = mixed_frame(300)[["number", "code", "colour", "shop", "review", "when"]]
TARGET = (FRAME["number"] > 0) ^ (FRAME.index % 5 == 0)


def fits():
    for seed in itertools.count():
        yield OrdBoostClassifier(n_estimators=4, n_members=2, random_state=seed).fit(FRAME, TARGET)


def calls():
    """Every call brings a level and a word never seen before, which a cache without a bound would keep."""
    model, record = next(fits()), FRAME.dropna().iloc[0].to_dict()
    for call in itertools.count():
        fresh = record | {"shop": f"shop {call}", "review": f"red word{call}", "number": call / 1000}
        yield model.predict_proba_one(fresh) if call % 500 else model.predict_proba([fresh] * 20)


def advance(work, n_steps):
    for _ in itertools.islice(work, n_steps):
        pass


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--fits", type=int, default=1000)
    parser.add_argument("--calls", type=int, default=1_000_000)
    args = parser.parse_args()
    for name, work, count in (("fits", fits(), args.fits), ("calls", calls(), args.calls)):
        sizes = []
        for _ in range(10):
            advance(work, count // 10)
            sizes.append(f"{psutil.Process().memory_info().rss / 2**20:.1f}")
        print(f"MiB after each tenth of {count:,} {name}: {', '.join(sizes)}", flush=True)


if __name__ == "__main__":
    main()

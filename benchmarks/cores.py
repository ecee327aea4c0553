"""A SIMULATION of a default fit on many cores: time each task on one core, and replay the schedule for more.

    python benchmarks/cores.py [--rows 10000000] [--workers 2 16 64]

Whatever is not handed to the threads counts as serial. The replay knows nothing of memory bandwidth or of Python's
lock, so a real machine does worse. The first tree of each round is timed task by task, and stands for the round.
"""

import argparse
import heapq
import time
from collections import Counter
from concurrent.futures import Future

import numpy as np
import synthetic

from ordboost import OrdBoostClassifier, threads
from ordboost.boosting.local import LocalMembers

BARRIER = 2e-6  # seconds for every core to see that a step is done
MEMORY = 128 << 30  # free bytes, which decide how many long columns are read at once
clock = time.thread_time


def makespan(durations, n_workers):
    """Each task goes, in order, to the worker that is free first."""
    ends = [0.0] * n_workers
    for duration in durations:
        heapq.heapreplace(ends, ends[0] + duration)
    return max(ends)


def timed(call, *arguments):
    began = clock()
    result = call(*arguments)
    return result, clock() - began


class Replay:
    """Stands in for the pool of threads, and for the members' use of it."""

    def __init__(self, counts):
        self.counts, self.queue, self.accounted = counts, [], 0.0
        self.seconds = {"trees": Counter(), "columns": Counter()}

    def pool(self, n_threads, process):
        self.n_threads = n_threads
        return self

    def submit(self, function, item):
        future, (result, seconds) = Future(), timed(function, item)
        future.set_result(result)
        self.queue.append(seconds)
        return future

    def wait(self, futures, return_when=None):
        for count in self.counts:
            self.seconds["columns"][count] += makespan(self.queue, min(count, self.n_threads))
        self.accounted, self.queue = self.accounted + sum(self.queue), []
        return futures, []

    def perform(self, members, steps, trees):
        began, each = clock(), {count: [] for count in self.counts}
        for member, own in zip(members, steps, strict=True):
            if not (jobs := member.jobs(own, trees, max(self.counts))):
                continue
            kernel, (*arguments, _) = jobs[0].func, jobs[0].args
            tasks = first_tree(kernel, arguments, len(own))
            work = sum(map(sum, tasks))
            n_trees = 1 + timed(jobs[0])[1] / work
            for count in self.counts:
                share = min(len(jobs), max(1, count // len(members)))
                each[count].append(n_trees * sum(makespan(step, share) + BARRIER * (share > 1) for step in tasks))
        for count in self.counts:
            self.seconds["trees"][count] += makespan(each[count], count)
        self.accounted += clock() - began


def first_tree(kernel, arguments, n_steps):
    """The seconds of each task of each step, less those of the call itself."""
    call = np.median([timed(kernel, *arguments, 0)[1] for _ in range(15)])
    tickets = [range(first, end) for first, end in arguments[2][:n_steps, 3:].tolist()]
    return [[max(timed(kernel, *arguments, ticket + 1)[1] - call, 1e-7) for ticket in step] for step in tickets]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--workers", type=int, nargs="+", default=[2, 16, 64])
    args = parser.parse_args()
    X, y = synthetic.numeric(args.rows, 28)
    OrdBoostClassifier().fit(X[:5000], y[:5000])  # compilation is measured apart
    replay = Replay([1, *args.workers])
    threads._pool, threads.wait, threads._cores = replay.pool, replay.wait, lambda: max(args.workers)
    threads.free_memory = lambda: MEMORY
    LocalMembers.perform = lambda self, steps, trees: replay.perform(self.members, steps, trees)
    serial = timed(OrdBoostClassifier().fit, X, y)[1] - replay.accounted
    totals = {count: serial + sum(own[count] for own in replay.seconds.values()) for count in replay.counts}
    for count, total in totals.items():
        parts = ", ".join(f"{name} {own[count]:.1f}" for name, own in replay.seconds.items())
        print(f"{count:3} workers, simulated: {total:6.1f} s, {totals[1] / total:4.1f}x ({parts}, serial {serial:.1f})")


if __name__ == "__main__":
    main()
